import type { Sql } from '@evenkeel/database';
import { ruleOf, type Rule, type Rules } from '../../policy/rules';
import type { QueueState, Want } from '../store';
import { newState } from './tables';

export type QueueRow = [name: string, waiting: number, head: number | null, state: QueueState | null];

/** A queue as a step sees it, with its own settings laid over its rule. */
export interface Queue extends Rule {
  name: string;
  waiting: number;
  /** The place of its first message, when it was opened. */
  head: number | null;
  state: QueueState;
}

/** SQL for the JSON of some `QueueRow`s. A row costs the driver more than SQLite takes to find it. */
export const rowsWhere = (condition: string): string =>
  `(SELECT '[' || coalesce(group_concat('[' || json_quote(name) || ',' || waiting || ','
      || coalesce(head, (SELECT min(place) FROM message WHERE queue = name), 'null') || ',' || coalesce(state, 'null') || ']'), '') || ']'
    FROM (SELECT * FROM queue WHERE ${condition}))`;

const NOT_OPENED = 'name NOT IN (SELECT value FROM json_each(?3))';
const READY = `SELECT ${rowsWhere(`lane = ?1 AND ${NOT_OPENED} ORDER BY head LIMIT ?2`)} AS rows`;
const READY_OF_NAMED = `SELECT ${rowsWhere(`name IN (SELECT value FROM json_each(?4)) AND +lane = ?1 AND ${NOT_OPENED} ORDER BY +head LIMIT ?2`)} AS rows`;

export const dueAt = ({ state, intervalMs }: Queue): number => Math.max(state.notBefore, state.pacedAt + intervalMs);

/** A paused or busy queue waits for an edit or a settlement, and not for a time. */
const isFree = ({ state, concurrency }: Queue): boolean => !state.paused && state.leases < concurrency;

/** The queues that one step has opened. Until they are filed, their rows are out of date. */
export class Queues {
  private readonly opened = new Map<string, Queue>();

  constructor(
    private readonly sql: Sql,
    private readonly rules: Rules,
    private readonly now: number,
  ) {}

  get(name: string): Queue | undefined {
    return this.opened.get(name);
  }

  /** Takes the JSON of `rowsWhere`. */
  open(rows: string): void {
    for (const [name, waiting, head, stored] of JSON.parse(rows) as QueueRow[]) {
      const state = stored ?? newState();
      const rule = ruleOf(this.rules, name);
      const { intervalMs = rule.intervalMs, concurrency = rule.concurrency } = state;
      this.opened.set(name, { name, waiting, head, state, lane: rule.lane, intervalMs, concurrency });
    }
  }

  /** The want's queues that may deliver now, oldest first. */
  async ready({ lane, queues: named }: Want, limit: number): Promise<Queue[]> {
    const parameters = [lane, limit, JSON.stringify([...this.opened.keys()])];
    const [filed] = await (named
      ? this.sql<{ rows: string }>(READY_OF_NAMED, [...parameters, JSON.stringify(named)])
      : this.sql<{ rows: string }>(READY, parameters));
    this.open(filed!.rows);
    return [...this.opened.values()]
      .filter((it) => it.lane === lane && it.waiting > 0 && isFree(it) && dueAt(it) <= this.now)
      .filter(({ name }) => named?.includes(name) ?? true)
      .sort((a, b) => a.head! - b.head!)
      .slice(0, limit);
  }

  /** Saves and closes them, each under what it waits for. A drained one is remembered for as long as its pace needs. */
  async file(): Promise<void> {
    const kept: unknown[][] = [];
    const forgotten: string[] = [];
    for (const queue of this.opened.values()) {
      const { name, waiting, state } = queue;
      const restsUntil = Math.max(dueAt(queue), waiting === 0 ? state.wentAt + queue.intervalMs : 0);
      const due = isFree(queue) && restsUntil > this.now ? restsUntil : null;
      const isReady = isFree(queue) && !due;
      const isUnused = waiting + state.leases === 0 && state.intervalMs === undefined && !state.concurrency;
      if (isReady && isUnused) forgotten.push(name);
      else kept.push([name, waiting, isReady && waiting > 0 ? queue.lane : null, due, state]);
    }
    this.opened.clear();

    if (kept.length > 0) {
      await this.sql(
        `REPLACE INTO queue (name, waiting, lane, due, state, head)
         SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4,
           iif(value ->> 2 IS NULL, NULL, (SELECT min(place) FROM message WHERE queue = value ->> 0))
         FROM jsonb_each(?)`,
        [JSON.stringify(kept)],
      );
    }
    if (forgotten.length > 0) {
      await this.sql('DELETE FROM queue WHERE name IN (SELECT value FROM json_each(?))', [JSON.stringify(forgotten)]);
    }
  }
}
