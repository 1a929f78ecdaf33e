import type { Sql } from '@evenkeel/database';
import { ruleOf, type Rule, type Rules } from '../../policy/rules';
import type { QueueState } from '../store';
import { stateOf } from './tables';

export interface QueueRow {
  name: string;
  waiting: number;
  head: number | null;
  state: string | null;
}

/** A queue as a step sees it, with its own settings laid over its rule. */
export interface Queue extends Rule {
  name: string;
  waiting: number;
  state: QueueState;
}

export const dueAt = ({ state, intervalMs }: Queue): number => Math.max(state.notBefore, state.pacedAt + intervalMs);

/** The queues that one step has opened. */
export class Queues {
  private readonly opened = new Map<string, Queue>();

  constructor(
    private readonly sql: Sql,
    private readonly rules: Rules,
    private readonly now: number,
  ) {}

  has(name: string): boolean {
    return this.opened.has(name);
  }

  get(name: string): Queue {
    return this.opened.get(name)!;
  }

  open({ name, waiting, state: json }: QueueRow): Queue {
    const state = stateOf(json);
    const rule = ruleOf(this.rules, name);
    const { intervalMs = rule.intervalMs, concurrency = rule.concurrency } = state;
    const queue = { name, waiting, state, lane: rule.lane, intervalMs, concurrency };
    this.opened.set(name, queue);
    return queue;
  }

  /**
   * Saves and closes them, each filed by what it waits for. A paused or busy one waits for an edit or a settlement,
   * and is filed nowhere. A drained one is remembered until its pace would let it deliver again.
   */
  async file(): Promise<void> {
    const kept: unknown[][] = [];
    const forgotten: string[] = [];
    for (const queue of this.opened.values()) {
      const { name, waiting, state } = queue;
      const isFree = !state.paused && state.leases < queue.concurrency;
      const restsUntil = Math.max(dueAt(queue), waiting === 0 ? state.wentAt + queue.intervalMs : 0);
      const due = isFree && restsUntil > this.now ? restsUntil : null;
      const isUnused = waiting + state.leases === 0 && state.intervalMs === undefined && !state.concurrency;
      if (isFree && !due && isUnused) forgotten.push(name);
      else kept.push([name, waiting, isFree && !due && waiting > 0 ? queue.lane : null, due, JSON.stringify(state)]);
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
