import type { Sql } from '@evenkeel/database';
import { uniqueId } from '../../policy/ids';
import { burst, takeTurn, type Schedule } from '../../policy/schedule';
import { decode, orderOf, split, type Message } from '../record';
import { TUNING, type Lease, type Terms, type Want } from '../store';
import merge from './merge.sql';
import { dueAt, type Queue, type Queues } from './queues';
import { BLOB_OF_ROW, withBlobs } from './tables';

type Source = [queue: string, head: number | null, most: number];

interface Offer {
  queue: Queue;
  record: Buffer;
}

interface Run extends Lease {
  records: Buffer[];
  limit: number;
}

/** The second half of a step: leases the oldest messages that may go now. redis/claim.lua does the same. */
export class Claiming {
  isCutShort = false;

  constructor(
    private readonly sql: Sql,
    private readonly queues: Queues,
    private readonly terms: Terms,
    private readonly now: number,
    private readonly shared: Schedule,
  ) {}

  /** The want with the oldest message goes first, since they share the pace. Nothing from `horizon` on is taken. */
  async run(wants: Want[], horizon: number): Promise<Lease[][]> {
    const granted = wants.map((): Lease[] => []);
    if (this.isPaced() || wants.length === 0) return granted;
    const drained = new Set<string>();
    for (const index of wants.length === 1 ? [0] : await this.oldestFirst(wants)) {
      const want = wants[index]!;
      const source = JSON.stringify([want.lane, want.queues]);
      if (this.isPaced() || drained.has(source)) continue;
      granted[index] = await this.serve(want, horizon);
      if (granted[index].length === 0) drained.add(source);
    }
    return granted;
  }

  private isPaced(): boolean {
    return this.shared.pacedAt + this.terms.intervalMs > this.now;
  }

  private async oldestFirst(wants: Want[]): Promise<number[]> {
    await this.queues.file();
    const rows = await this.sql<{ key: number }>(
      `SELECT key, iif(want.value -> 'queues' IS NULL,
         (SELECT min(head) FROM queue WHERE lane = want.value ->> 'lane'),
         (SELECT min(head) FROM json_each(want.value, '$.queues') named CROSS JOIN queue ON name = named.value
          WHERE +lane = want.value ->> 'lane')) AS oldest
       FROM json_each(?) want WHERE oldest IS NOT NULL ORDER BY oldest, key`,
      [JSON.stringify(wants)],
    );
    return rows.map((row) => row.key);
  }

  private async serve(want: Want, horizon: number): Promise<Lease[]> {
    const limit = Math.min(burst(this.terms.intervalMs), TUNING.claimMessages);
    const ready = await this.queues.ready(want, Math.min(want.leases, limit));
    if (ready.length === 0) return [];
    const sources = ready.map(({ name, head, waiting, concurrency, intervalMs, state }): Source => {
      const leases = Math.min(concurrency - state.leases, want.leases);
      return [name, head, Math.min(leases * want.run, burst(intervalMs), waiting)];
    });
    const most = want.run === 1 ? Math.min(limit, want.leases) : limit;
    const offered = await this.oldest(sources, most, horizon);

    const runs = this.take(want, offered);
    const bytes = offered.reduce((sum, { record }) => sum + record.length, 0);
    const wasCut =
      bytes >= TUNING.claimBytes || (offered.length === most && (most === limit || runs.length < want.leases));
    this.isCutShort ||= wasCut && !this.isPaced();
    await this.lease(want, runs);
    await this.queues.file();
    return runs.map(({ id, queue, messages, turn, queueTurn }) => ({ id, queue, messages, turn, queueTurn }));
  }

  /** Both answers come as one value, since a row costs the driver more than SQLite takes to find it. */
  private async oldest(sources: Source[], most: number, horizon: number): Promise<Offer[]> {
    const [merged] = await this.sql<{ found: string }>(merge, [JSON.stringify(sources), most, horizon]);
    let bytes = 0;
    const found = (JSON.parse(merged!.found) as [place: number, source: number, bytes: number][])
      .sort((a, b) => a[0] - b[0])
      .filter(([, , size]) => (bytes += size) - size < TUNING.claimBytes);
    if (found.length === 0) return [];
    const [read] = await this.sql<{ records: Buffer }>(
      `SELECT CAST(group_concat(record, '') AS BLOB) AS records
       FROM (SELECT record FROM message WHERE place IN (SELECT value FROM json_each(?)) ORDER BY place)`,
      [JSON.stringify(found.map(([place]) => place))],
    );
    return split(read!.records).map((record, index) => ({
      queue: this.queues.get(sources[found[index]![1]]![0])!,
      record,
    }));
  }

  private take(want: Want, offered: Offer[]): Run[] {
    const runs: Run[] = [];
    const lastRuns = new Map<Queue, Run>();
    const closed = new Set<Queue>();
    for (const { queue, record } of offered) {
      if (this.isPaced()) break;
      const message = decode(record);
      let run = lastRuns.get(queue);
      if (run && (message.attempts > 0 || run.messages.length === run.limit)) run = undefined;
      const hasRoom = run ?? (queue.state.leases < queue.concurrency && runs.length < want.leases);
      if (!hasRoom || dueAt(queue) > this.now) closed.add(queue);
      if (closed.has(queue)) continue;

      if (!run) {
        run = {
          id: uniqueId(),
          queue: queue.name,
          messages: [],
          turn: this.terms.intervalMs > 0 ? this.shared.turns + 1 : 0,
          queueTurn: queue.intervalMs > 0 ? queue.state.turns + 1 : 0,
          records: [],
          limit: message.attempts > 0 ? 1 : want.run,
        };
        runs.push(run);
        lastRuns.set(queue, run);
        queue.state.leases++;
        queue.state.leasedArrivedAt = message.arrivedAt;
      }
      run.messages.push(message);
      run.records.push(record);
      queue.waiting--;
      queue.state.leased++;
      this.pace(queue, message);
    }
    return runs;
  }

  private pace({ state, intervalMs }: Queue, { arrivedAt }: Message): void {
    let readyAt = Math.max(arrivedAt, state.notBefore);
    const { shared, terms, now } = this;
    if (terms.intervalMs > 0) readyAt = Math.max(readyAt, takeTurn(shared, terms.intervalMs, readyAt, now));
    if (intervalMs > 0) takeTurn(state, intervalMs, readyAt, now);
  }

  private async lease({ lane }: Want, runs: Run[]): Promise<void> {
    if (runs.length === 0) return;
    const rows = withBlobs(
      runs.map(({ id, queue, records }) => [
        Buffer.concat(records),
        id,
        queue,
        records.length,
        orderOf(records.at(-1)!),
      ]),
    );
    await this.sql(
      `INSERT INTO lease SELECT value ->> 2, value ->> 3, ?3, ?4, value ->> 4, value ->> 5, ${BLOB_OF_ROW}
       FROM jsonb_each(?2)`,
      [...rows, lane, this.now + this.terms.leaseMs],
    );
  }
}
