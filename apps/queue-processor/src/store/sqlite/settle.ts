import type { Sql } from '@evenkeel/database';
import { decode, orderOf, setCounts, split } from '../record';
import { STALE, TUNING, type Failure, type Settlement } from '../store';
import type { Queue, Queues } from './queues';
import { BLOB_OF_ROW, withBlobs } from './tables';

interface EndedLease {
  id: string;
  queue: string;
  messages: number;
  /** Only where some of them may return. */
  records: Buffer | null;
}

async function extend(sql: Sql, settlements: Settlement[], deadline: number): Promise<Set<string>> {
  if (settlements.length === 0) return new Set();
  const rows = await sql<{ id: string }>(
    'UPDATE lease SET deadline = ? WHERE id IN (SELECT value FROM json_each(?)) RETURNING id',
    [deadline, JSON.stringify(settlements.map((it) => it.lease))],
  );
  return new Set(rows.map((row) => row.id));
}

async function end(sql: Sql, settlements: Settlement[]): Promise<Map<string, EndedLease>> {
  if (settlements.length === 0) return new Map();
  const rows = await sql<EndedLease>(
    `DELETE FROM lease WHERE id IN (SELECT value FROM json_each(?1))
     RETURNING id, queue, messages, iif(messages > ?2, records, NULL) AS records`,
    [
      JSON.stringify(settlements.map((it) => it.lease)),
      settlements.reduce((least, it) => Math.min(least, it.done), TUNING.claimMessages),
    ],
  );
  return new Map(rows.map((row) => [row.id, row]));
}

/** The first half of a step: ends or extends leases. redis/settle.lua does the same. */
export class Settling {
  /** Messages that have left the backlog. */
  removed = 0;

  private readonly returning: [record: Buffer, place: number, queue: string][] = [];
  private readonly buried: [record: Buffer, letter: string][] = [];

  private constructor(
    private readonly sql: Sql,
    private readonly settlements: Settlement[],
    private readonly extended: Set<string>,
    private readonly ended: Map<string, EndedLease>,
    private readonly now: number,
  ) {}

  static async begin(sql: Sql, settlements: Settlement[], now: number, leaseMs: number): Promise<Settling> {
    const [renewals, endings] = [settlements.filter((it) => it.extend), settlements.filter((it) => !it.extend)];
    return new Settling(sql, settlements, await extend(sql, renewals, now + leaseMs), await end(sql, endings), now);
  }

  /** Open these before `finish`. */
  get queueNames(): string[] {
    return [...this.ended.values()].map((lease) => lease.queue);
  }

  /** Returns `Step.settled`. */
  async finish(queues: Queues): Promise<number[]> {
    const settled = this.settlements.map((settlement) => {
      if (settlement.extend) return this.extended.has(settlement.lease) ? 0 : STALE;
      const lease = this.ended.get(settlement.lease);
      this.ended.delete(settlement.lease);
      return lease ? this.settle(queues.get(lease.queue)!, lease, settlement) : STALE;
    });
    if (this.returning.length > 0) {
      const putBack = `INSERT INTO message SELECT value ->> 2, value ->> 3, ${BLOB_OF_ROW} FROM jsonb_each(?2)`;
      await this.sql(putBack, withBlobs(this.returning));
    }
    if (this.buried.length > 0) {
      const bury = `INSERT INTO dead (letter, record) SELECT value ->> 2, ${BLOB_OF_ROW} FROM jsonb_each(?2)`;
      await this.sql(bury, withBlobs(this.buried));
    }
    return settled;
  }

  private settle(queue: Queue, { messages, records }: EndedLease, { done: claimed, failure }: Settlement): number {
    const { state } = queue;
    const done = Math.min(claimed, messages);
    state.leases--;
    state.leased -= messages;
    this.removed += done;
    if (done > 0) delete state.lastFailure;

    for (const [index, record] of (done < messages ? split(records!).slice(done) : []).entries()) {
      const place = orderOf(record);
      if (place <= (state.purgedTo ?? 0)) this.removed++;
      else if (index > 0 || !failure || this.survives(queue, record, failure)) {
        this.returning.push([record, place, queue.name]);
        queue.head = Math.min(queue.head ?? place, place);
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
