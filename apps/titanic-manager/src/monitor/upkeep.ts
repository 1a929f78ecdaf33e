import type { Log } from '@evenkeel/logging';
import type { Broker } from '../broker';
import { nowMs } from '../clock';
import type { Lease, Pool } from '../core/worker';
import type { Findings } from './findings';

/** The monitor reports an overdue delivery well within this, if its row still says that it is ours. */
const DISOWNED_AFTER_MS = 2000;

/** What time does to messages: the main loop's side of the monitor. */
export class Upkeep {
  private readonly running = new Set<string>();

  constructor(
    private readonly broker: Broker,
    private readonly tickMs: number,
    private readonly log: Log,
  ) {}

  tick(now: number): void {
    const { lanes } = this.broker;
    const pools = new Set<Pool>();
    for (const lane of lanes.byKey.values()) {
      lane.pace >>= 1;
      pools.add(lane.pool);
    }
    for (const pool of pools) {
      if (pool.workers.length === 0) this.broker.unload(pool);
      else if (pool !== lanes.pools.publish) this.watchLeases(pool, now);
    }
    lanes.prune();
  }

  act({ overdue, retriesAreDue, rowsHaveExpired, waiting }: Findings): void {
    const { broker } = this;
    const now = nowMs();
    const timedOut: Lease[] = [];
    for (const seq of overdue) {
      const lease = broker.backlog.resident.get(seq)?.lease;
      if (!lease?.isSent) continue;
      if (lease.message.dueAt <= now) timedOut.push(lease);
      // It was extended since it was recorded.
      else if (broker.journal.failure === undefined) broker.record(lease);
    }
    broker.dispatcher.timeOut(timedOut, now);
    if (waiting.length > 0) broker.requeued(waiting, 'newer');
    if (retriesAreDue) this.once('promote', () => this.promote());
    if (rowsHaveExpired) this.once('expire', () => this.expire());
  }

  /** On a shared store: frees what dead managers held, and learns what the others have added and finished. */
  share(): void {
    const { store, journal, backlog } = this.broker;
    this.once('recover', async () =>
      this.broker.requeued(await journal.between(() => store.recover(nowMs())), 'older'),
    );
    this.once('recount', () => backlog.recount());
  }

  /** Runs a chore unless it is running. One that fails comes up again by itself. */
  once(chore: string, run: () => Promise<void>): void {
    if (this.running.has(chore)) return;
    this.running.add(chore);
    void run()
      .catch((error: unknown) => this.log.error('upkeep failed', { chore, error }))
      .then(() => this.running.delete(chore));
  }

  private watchLeases({ workers }: Pool, now: number): void {
    const { broker } = this;
    // On a shared store another manager may free or finish a row, and the monitor then never reports its lease.
    const mayBeDisowned = broker.store.isShared && broker.journal.failure === undefined;
    const disowned: Lease[] = [];
    for (const { leases } of workers) {
      for (const lease of leases.values()) {
        const { seq, dueAt } = lease.message;
        if (seq < 0) continue;
        if (!lease.isRecorded && now - lease.startedAt >= this.tickMs) broker.record(lease);
        else if (mayBeDisowned && lease.isSent && now - dueAt > DISOWNED_AFTER_MS) disowned.push(lease);
      }
    }
    broker.dispatcher.timeOut(disowned, now);
  }

  private async promote(): Promise<void> {
    const { store, journal } = this.broker;
    this.broker.requeued(await journal.between(() => store.promote(nowMs())), 'older');
  }

  private async expire(): Promise<void> {
    const { store, journal, backlog, lanes } = this.broker;
    for (let more = true; more;) {
      const expired = await journal.between(() => store.expire(nowMs()));
      if (expired.unheard > 0) backlog.count(lanes.ofKey('publish:'), 'unheard', -expired.unheard);
      more = expired.more;
    }
  }
}
