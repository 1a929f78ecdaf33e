import type { Sql } from '@evenkeel/database';
import { depart } from '../../policy/schedule';
import { decode, orderOf, setCounts, split } from '../record';
import { STALE, TUNING, type Failure, type LeaseDeparture, type Settlement } from '../store';
import type { Queue, QueueRow, Queues } from './queues';
import { BLOB_OF_ROW, insertMessages, withBlobs, type Queued } from './tables';

interface EndedLease {
  id: string;
  queue: string;
  messages: number;
  /** Only where some of them may return. */
  records: Buffer | null;
}

/** The first half of a step: ends leases, and files their queues with those that are due. */
export class Settling {
  /** Messages that have left the backlog. */
  removed = 0;

  private readonly returning: Queued[] = [];
  private readonly buried: [record: Buffer, letter: string][] = [];

  constructor(
    private readonly sql: Sql,
    private readonly queues: Queues,
    private readonly now: number,
  ) {}

  async run(settlements: Settlement[], departures: LeaseDeparture[], leaseMs: number): Promise<number[]> {
    const extended = await this.extend(
      settlements.filter((it) => it.extend),
      this.now + leaseMs,
    );
    const leases = await this.end(settlements.filter((it) => !it.extend));
    const paced = departures.filter((it) => it.queueTurn > 0);
    const rows = await this.sql<QueueRow>(
      `SELECT name, waiting, state FROM queue WHERE name IN (
         SELECT value FROM json_each(?1)
         UNION ALL SELECT name FROM (SELECT name FROM queue WHERE due <= ?2 ORDER BY due LIMIT ${TUNING.chores}))`,
      [JSON.stringify([...leases.values(), ...paced].map((it) => it.queue)), this.now],
    );
    for (const row of rows) this.queues.open(row);
    for (const departure of paced.filter((it) => this.queues.has(it.queue))) {
      const { state, intervalMs } = this.queues.get(departure.queue);
      depart(state, intervalMs, departure.queueTurn, departure);
    }

    const settled = settlements.map((settlement) => {
      if (settlement.extend) return extended.has(settlement.lease) ? 0 : STALE;
      const lease = leases.get(settlement.lease);
      leases.delete(settlement.lease);
      return lease ? this.settle(lease, settlement) : STALE;
    });
    await insertMessages(this.sql, this.returning);
    if (this.buried.length > 0) {
      const bury = `INSERT INTO dead (letter, record) SELECT value ->> 2, ${BLOB_OF_ROW} FROM jsonb_each(?2)`;
      await this.sql(bury, withBlobs(this.buried));
    }
    await this.queues.file();
    return settled;
  }

  private async extend(settlements: Settlement[], deadline: number): Promise<Set<string>> {
    if (settlements.length === 0) return new Set();
    const rows = await this.sql<{ id: string }>(
      'UPDATE lease SET deadline = ? WHERE id IN (SELECT value FROM json_each(?)) RETURNING id',
      [deadline, JSON.stringify(settlements.map((it) => it.lease))],
    );
    return new Set(rows.map((row) => row.id));
  }

  private async end(settlements: Settlement[]): Promise<Map<string, EndedLease>> {
    if (settlements.length === 0) return new Map();
    const rows = await this.sql<EndedLease>(
      `DELETE FROM lease WHERE id IN (SELECT value FROM json_each(?1))
       RETURNING id, queue, messages, iif(messages > ?2, records, NULL) AS records`,
      [
        JSON.stringify(settlements.map((it) => it.lease)),
        settlements.reduce((least, it) => Math.min(least, it.done), TUNING.claimMessages),
      ],
    );
    return new Map(rows.map((row) => [row.id, row]));
  }

  private settle({ queue: name, messages, records }: EndedLease, { done: claimed, failure }: Settlement): number {
    const queue = this.queues.get(name);
    const { state } = queue;
    const done = Math.min(claimed, messages);
    state.leases--;
    state.leased -= messages;
    this.removed += done;
    if (done > 0) delete state.lastFailure;

    for (const [index, record] of (done < messages ? split(records!).slice(done) : []).entries()) {
      if (orderOf(record) <= (state.purgedTo ?? 0)) this.removed++;
      else if (index > 0 || !failure || this.survives(queue, record, failure)) {
        this.returning.push({ queue: name, record });
        queue.waiting++;
      }
    }
    return done;
  }

  private survives({ name, state }: Queue, record: Buffer, failure: Failure): boolean {
    const { then, delayMs, status, reason } = failure;
    setCounts(record, failure);
    if (then === 'dead-letter') {
      delete state.lastFailure;
      const letter = { id: decode(record).id, queue: name, bytes: record.length, diedAt: Date.now() };
      this.buried.push([record, JSON.stringify({ ...letter, status, reason })]);
      return false;
    }
    state.lastFailure = reason;
    state.notBefore = Math.max(state.notBefore, this.now + delayMs);
    if (then === 'pause') state.paused = true;
    return true;
  }
}
