import { Database, type Sql } from '@evenkeel/database';
import { join } from 'node:path';
import { decode, encode, type Message, type NewMessage } from '../record';
import type {
  Appended,
  DeadLetter,
  LeaseDeparture,
  QueueChange,
  QueueState,
  QueueView,
  Settlement,
  Step,
  Store,
  Terms,
  Totals,
  Want,
} from '../store';
import { dispatch } from './dispatch';
import { arrive, CreateQueues1000000000001, startClock, stateOf, type Clock } from './tables';

interface QueueRow {
  name: string;
  waiting: number;
  state: string | null;
}

const keyOf = ({ queue, idempotencyKey }: NewMessage): string => JSON.stringify([queue, idempotencyKey]);

/** The store of a single process, which is why it can keep two counters in memory. */
export class SqliteStore implements Store {
  readonly whyAway = undefined;
  readonly warning = undefined;

  private changed = (): void => undefined;

  private constructor(
    private readonly database: Database,
    private readonly terms: Terms,
    private readonly clock: Clock,
    private order: number,
    private backlog: number,
  ) {}

  static async open(folder: string, terms: Terms): Promise<SqliteStore> {
    const database = await Database.open({ path: join(folder, 'queues.db'), migrations: [CreateQueues1000000000001] });
    const [counters] = await database.write(async (sql) => {
      // Only a worker's lease can have outlived the last process.
      await sql("UPDATE lease SET deadline = 0 WHERE lane != 'pull'");
      const newRules = await sql('UPDATE meta SET rules = ?1 WHERE rules != ?1 RETURNING 1', [
        JSON.stringify(terms.rules),
      ]);
      if (newRules.length > 0) await sql('UPDATE queue SET due = 0');
      return sql<{ clock: number; place: number; backlog: number }>(
        `SELECT (SELECT clock FROM meta) AS clock, (SELECT total(seq) FROM sqlite_sequence WHERE name = 'message') AS place,
           (SELECT total(waiting) FROM queue) + (SELECT total(messages) FROM lease) + (SELECT count(*) FROM dead) AS backlog`,
      );
    });
    return new SqliteStore(database, terms, startClock(counters!.clock), counters!.place, counters!.backlog);
  }

  close(): Promise<void> {
    return this.database.close();
  }

  onChange(listener: () => void): void {
    this.changed = listener;
  }

  async append(batches: NewMessage[][]): Promise<Appended[]> {
    const known = await this.firstIds(batches.flat().filter((it) => it.idempotencyKey));
    const accepted: NewMessage[] = [];
    const results = batches.map((batch): Appended => {
      const repeats = new Map<number, string>();
      const batchKeys = new Map<string, string>();
      const fresh = batch.filter((message, index) => {
        if (!message.idempotencyKey) return true;
        const key = keyOf(message);
        const firstId = known.get(key) ?? batchKeys.get(key);
        if (firstId) repeats.set(index, firstId);
        else batchKeys.set(key, message.id);
        return !firstId;
      });
      if (fresh.length > 0 && this.backlog + accepted.length + fresh.length > this.terms.maxBacklog) return 'full';
      for (const [key, id] of batchKeys) known.set(key, id);
      accepted.push(...fresh);
      return repeats;
    });
    await this.insert(accepted);
    this.backlog += accepted.length;
    this.changed();
    return results;
  }

  whenFree(): Promise<void> {
    return this.database.written();
  }

  async dispatch(settlements: Settlement[], wants: Want[], departed: LeaseDeparture[] = []): Promise<Step> {
    const departures = departed.map((it) => ({ ...it, at: this.clock(it.at) }));
    const { removed, ...step } = await this.database.write((sql) =>
      dispatch(sql, this.terms, this.clock(), { settlements, wants, departures }),
    );
    this.backlog -= removed;
    return step;
  }

  async configure(queue: string, change: QueueChange): Promise<void> {
    await this.edit((sql) =>
      editState(sql, queue, (state) => {
        for (const [name, value] of Object.entries(change)) {
          if (value !== undefined) Object.assign(state, { [name]: value ?? undefined });
        }
        if (change.paused === false) state.notBefore = this.clock();
      }),
    );
  }

  async purge(queue: string): Promise<number> {
    const purged = await this.edit(async (sql) => {
      const [row] = await sql<QueueRow>('SELECT waiting FROM queue WHERE name = ?', [queue]);
      const [last] = await sql<{ seq: number }>("SELECT seq FROM sqlite_sequence WHERE name = 'message'");
      await sql('DELETE FROM message WHERE queue = ?', [queue]);
      await sql('UPDATE queue SET waiting = 0, head = NULL, lane = NULL WHERE name = ?', [queue]);
      const purge = { purgedTo: last?.seq, notBefore: 0, lastFailure: undefined };
      await editState(sql, queue, (state) => Object.assign(state, purge));
      return row?.waiting ?? 0;
    });
    this.backlog -= purged;
    return purged;
  }

  async removeDeadLetters(positions: number[], replay: boolean): Promise<number> {
    const firstPlace = this.reserve(replay ? positions.length : 0);
    const removed = await this.edit(async (sql) => {
      const letters = await sql<{ position: number; queue: string; record: Buffer }>(
        `DELETE FROM dead WHERE position IN (SELECT value FROM json_each(?))
         RETURNING position, letter ->> 'queue' AS queue, record`,
        [JSON.stringify(positions)],
      );
      letters.sort((a, b) => a.position - b.position);
      const [records, queues] = [letters.map((it) => it.record), letters.map((it) => it.queue)];
      if (replay) await arrive(sql, Buffer.concat(records), queues, firstPlace, this.clock());
      return letters.length;
    });
    if (!replay) this.backlog -= removed;
    return removed;
  }

  async totals(): Promise<Totals> {
    const [counts] = await this.database.read<Omit<Totals, 'backlog'>>(
      `SELECT (SELECT total(messages) FROM lease) AS leased, (SELECT count(*) FROM dead) AS deadLetters,
         (SELECT count(*) FROM queue) AS queues`,
    );
    return { ...counts!, backlog: this.backlog };
  }

  queues(after: string, limit: number): Promise<QueueView[]> {
    return this.views('name > ? ORDER BY name LIMIT ?', [after, limit]);
  }

  async queue(name: string, look: number): Promise<QueueView & { messages: Message[] }> {
    const unknown = { name, state: stateOf(null), waiting: 0, arrivalsSince: 0, now: this.clock() };
    const [view = unknown] = await this.views('name = ?', [name]);
    const first = 'SELECT record FROM message WHERE queue = ? ORDER BY place LIMIT ?';
    const rows = await this.database.read<{ record: Buffer }>(first, [name, look]);
    return { ...view, messages: rows.map((row) => decode(row.record)) };
  }

  async deadLetters(after: number, limit: number): Promise<DeadLetter[]> {
    const rows = await this.database.read<{ position: number; letter: string }>(
      'SELECT position, letter FROM dead WHERE position > ? ORDER BY position LIMIT ?',
      [after, limit],
    );
    return rows.map(({ position, letter }) => ({ ...(JSON.parse(letter) as DeadLetter), position }));
  }

  async deadMessages(positions: number[]): Promise<(Message | undefined)[]> {
    const rows = await this.database.read<{ record: Buffer | null }>(
      'SELECT record FROM json_each(?) LEFT JOIN dead ON position = value ORDER BY key',
      [JSON.stringify(positions)],
    );
    return rows.map(({ record }) => (record ? decode(record) : undefined));
  }

  private async firstIds(keyed: NewMessage[]): Promise<Map<string, string>> {
    if (keyed.length === 0) return new Map();
    const rows = await this.database.read<{ key: string; id: string }>(
      'SELECT key, id FROM idempotency WHERE key IN (SELECT value FROM json_each(?))',
      [JSON.stringify(keyed.map(keyOf))],
    );
    return new Map(rows.map(({ key, id }) => [key, id]));
  }

  private async insert(messages: NewMessage[]): Promise<void> {
    const [queues, firstPlace] = [messages.map((it) => it.queue), this.reserve(messages.length)];
    const records = encode(messages);
    const store = (sql: Sql): Promise<void> => arrive(sql, records, queues, firstPlace, this.clock());
    const keys = messages.filter((it) => it.idempotencyKey).map((it) => [keyOf(it), it.id]);
    if (keys.length === 0) return store(this.database.writeOne.bind(this.database));
    await this.database.write(async (sql) => {
      await store(sql);
      await sql('INSERT INTO idempotency SELECT value ->> 0, value ->> 1, ? FROM jsonb_each(?)', [
        this.clock() + this.terms.idempotencyMs,
        JSON.stringify(keys),
      ]);
    });
  }

  /** Returns the first of some new places. Start the write in the same turn, so that places are committed in order. */
  private reserve(places: number): number {
    this.order += places;
    return this.order - places + 1;
  }

  private async edit<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    const result = await this.database.write(async (sql) => {
      const edited = await work(sql);
      await sql('UPDATE meta SET clock = ?', [this.clock()]);
      return edited;
    });
    this.changed();
    return result;
  }

  private async views(condition: string, parameters: unknown[]): Promise<QueueView[]> {
    const rows = await this.database.read<QueueRow & { first: Buffer | null; last: number | null }>(
      `SELECT name, waiting, state, (SELECT max(place) FROM message WHERE queue = name) AS last,
         (SELECT substr(record, 1, 64) FROM message WHERE queue = name ORDER BY place LIMIT 1) AS first
       FROM queue WHERE ${condition}`,
      parameters,
    );
    return rows.map(({ name, waiting, state, first, last }) => ({
      name,
      waiting,
      state: stateOf(state),
      arrivedAt: first ? decode(first).arrivedAt : undefined,
      arrivalsSince: last ? this.order - last : 0,
      now: this.clock(),
    }));
  }
}

async function editState(sql: Sql, name: string, edit: (state: QueueState) => void): Promise<void> {
  const [row] = await sql<QueueRow>('SELECT state FROM queue WHERE name = ?', [name]);
  const state = stateOf(row?.state);
  edit(state);
  await sql('INSERT INTO queue (name, due, state) VALUES (?1, 0, ?2) ON CONFLICT DO UPDATE SET due = 0, state = ?2', [
    name,
    JSON.stringify(state),
  ]);
}
