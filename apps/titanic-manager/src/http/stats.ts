import { exposeMetrics, Status } from '@evenkeel/service';
import { Injectable } from '@nestjs/common';
import { Registry } from 'prom-client';
import { Broker, isWork } from '../broker';
import { nowMs } from '../clock';
import type { Lane } from '../core/lane';
import { Manager } from '../manager';
import { hasStalled } from '../monitor/stall';

export interface Gauges {
  pending: number;
  inFlight: number;
  dead: number;
}

export function gaugesOf(lanes: Lane[]): Gauges {
  const gauges = { pending: 0, inFlight: 0, dead: 0 };
  for (const { stored, inFlight, unsent } of lanes) {
    gauges.pending += Math.max(0, stored.open - inFlight + unsent);
    gauges.inFlight += inFlight - unsent;
    gauges.dead += stored.dead;
  }
  return gauges;
}

@Injectable()
export class Stats extends Status {
  constructor(
    private readonly broker: Broker,
    private readonly manager: Manager,
    registry: Registry,
  ) {
    super();
    const { counters } = broker;
    exposeMetrics(registry, {
      titanic_pending: ['Stored work that waits for a worker or a retry.', () => gaugesOf(this.work).pending],
      titanic_in_flight: ['Work that is with a worker.', () => gaugesOf(this.work).inFlight],
      titanic_dead: ['Dead letters.', () => gaugesOf(this.work).dead],
      titanic_workers: ['Connected workers.', () => this.workers],
      titanic_probing: ['Services whose workers are not answering.', () => this.probing],
      titanic_unheard: ['Kept frames that no subscriber got.', () => this.unheard],
      titanic_accepted_total: ['Work stored.', () => counters.accepted],
      titanic_repeats_total: ['Work that was stored already.', () => counters.repeats],
      titanic_processed_total: ['Work acknowledged.', () => counters.processed],
      titanic_redelivered_total: ['Deliveries after the first.', () => counters.redelivered],
      titanic_published_total: ['Frames published.', () => counters.published],
      titanic_surplus_results_total: ['Results of redeliveries that were not published.', () => counters.surplus],
      titanic_malformed_total: ['Messages that could not be understood.', () => counters.malformed],
      titanic_monitor_restarts_total: ['Restarts of the monitor thread.', () => manager.monitor.restarts],
    });
  }

  async stats(): Promise<object> {
    const { backlog, store, counters, lanes } = this.broker;
    // When the store is away, the last counts will do.
    if (store.isShared) await backlog.recount().catch(() => undefined);
    const { published: sent, surplus, ...ofWork } = counters;
    const { pending, inFlight, dead } = gaugesOf([...lanes.pools.topic.lanes]);
    const waiting = pending + (lanes.find('publish', '')?.stored.open ?? 0);
    const { digitalPy, monitor } = this.manager;
    return {
      ...gaugesOf(this.work),
      workers: this.workers,
      probing: this.probing,
      ...ofWork,
      published: {
        sent,
        waiting,
        unacknowledged: inFlight,
        dead,
        unheard: this.unheard,
        surplus,
        subscriptions: digitalPy?.subscribers.subscriptions ?? 0,
      },
      servesDigitalPy: digitalPy !== undefined,
      monitor: { running: monitor.isRunning, restarts: monitor.restarts },
    };
  }

  whyNotReady(): string | undefined {
    const { failure, stopwatch } = this.broker.journal;
    const stall = hasStalled(stopwatch.busySince[0]!, nowMs()) ? 'the store has stalled' : undefined;
    const reason = failure ?? stall ?? this.manager.storeAway;
    return reason && `Nothing can be stored: ${reason}.`;
  }

  private get work(): Lane[] {
    return [...this.broker.lanes.byKey.values()].filter(isWork);
  }

  private get workers(): number {
    const { byKey, pools } = this.broker.lanes;
    return [...byKey.values()].reduce(
      (sum, { kind, pool }) => sum + (kind === 'service' ? pool.peers : 0),
      pools.flow.peers,
    );
  }

  private get probing(): number {
    return this.work.filter(({ health }) => health.isProbing).length;
  }

  private get unheard(): number {
    return this.broker.lanes.find('publish', '')?.stored.unheard ?? 0;
  }
}
