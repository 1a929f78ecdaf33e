import { exposeMetrics, SETTINGS, Status } from '@evenkeel/service';
import { Inject, Injectable } from '@nestjs/common';
import { Registry } from 'prom-client';
import { Delivery } from '../delivery/delivery';
import { Tally } from '../delivery/tally';
import { Intake } from '../intake/intake';
import { formatPace } from '../policy/pace';
import type { Settings } from '../settings';
import { Shards } from '../store/shards';
import type { Totals } from '../store/store';

/** Counters are this instance's, and gauges the whole store's. No figure is kept by queue, so their number is fixed. */
@Injectable()
export class QueueStatus extends Status {
  private reading: Promise<Totals> | undefined;

  constructor(
    @Inject(SETTINGS) private readonly settings: Settings,
    private readonly shards: Shards,
    private readonly intake: Intake,
    private readonly delivery: Delivery,
    private readonly tally: Tally,
    registry: Registry,
  ) {
    super();
    const total = (field: keyof Totals) => async () => (await this.totals())[field];
    exposeMetrics(registry, {
      queue_accepted_total: ['Messages stored.', () => intake.accepted],
      queue_duplicates_total: ['Messages not stored, for a repeated idempotency key.', () => intake.duplicates],
      queue_delivered_total: ['Messages delivered.', () => tally.delivered],
      queue_retried_total: ['Deliveries that are to be made again.', () => tally.retried],
      queue_dead_lettered_total: ['Messages that became dead letters.', () => tally.deadLettered],
      queue_leases_expired_total: ['Leases that nobody settled in time.', () => tally.expired],
      queue_backlog: ['Messages held: waiting, in flight and dead.', total('backlog')],
      queue_in_flight: ['Messages under a lease.', total('leased')],
      queue_dead_letters: ['Dead letters held.', total('deadLetters')],
      queue_queues: ['Queues with messages or settings.', total('queues')],
      queue_store_up: ['1 while the store can be used.', () => Number(!this.whyNotReady())],
    });
  }

  async stats(): Promise<object> {
    const { settings, intake, tally } = this;
    const totals = await this.totals().catch(() => undefined);
    const store = settings.redisUrl.length > 0 ? 'Redis' : 'SQLite';
    const warning = this.shards.stores.find((it) => it.warning)?.warning;
    return {
      store: store.toLowerCase(),
      storeState: this.whyNotReady() ?? warning ?? `${store}, every write synced`,
      warning,
      pace: formatPace(settings.pace),
      queuePace: formatPace(settings.queuePace),
      maxBacklog: settings.maxBacklog,
      backlog: totals?.backlog,
      inFlight: totals?.leased,
      deadLetters: totals?.deadLetters,
      queues: totals?.queues,
      polls: this.delivery.polls.size,
      accepted: intake.accepted,
      duplicates: intake.duplicates,
      delivered: tally.delivered,
      retried: tally.retried,
      deadLettered: tally.deadLettered,
      leasesExpired: tally.expired,
    };
  }

  whyNotReady(): string | undefined {
    const away = this.shards.stores.find((it) => it.whyAway)?.whyAway;
    return away ?? this.delivery.dispatchers.find((it) => it.failure)?.failure;
  }

  /** The gauges of a scrape share one reading. */
  private totals(): Promise<Totals> {
    return (this.reading ??= this.shards.totals().finally(() => (this.reading = undefined)));
  }
}
