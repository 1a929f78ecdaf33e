import { collectDefaultMetrics, Counter, Gauge, Registry } from 'prom-client';

type Reading = [help: string, read: () => number | Promise<number>];

/** It has the metrics of the process. */
export function createRegistry(): Registry {
  const register = new Registry();
  collectDefaultMetrics({ register, eventLoopMonitoringPrecision: 100 });
  // Gauges that are named as counters. Each is only the sum of another.
  for (const kind of ['handles', 'requests', 'resources']) register.removeSingleMetric(`nodejs_active_${kind}_total`);
  return register;
}

/**
 * Exposes numbers that a service keeps anyway. They are read at each scrape, so the hot path pays nothing.
 * A name that ends in `_total` is a counter, and any other a gauge.
 */
export function exposeMetrics(registry: Registry, readings: Record<string, Reading>): void {
  for (const [name, [help, read]] of Object.entries(readings)) {
    const Metric = name.endsWith('_total') ? Counter : Gauge;
    const metric = new Metric({
      name,
      help,
      registers: [registry],
      async collect() {
        let value: number | undefined;
        try {
          value = await read();
        } catch {
          // With its store away it has no sample: the last value, or 0, would pass for the present one.
        }
        metric.remove();
        if (value !== undefined) metric.inc(value);
      },
    }) as Counter;
  }
}

/** Counts answers in plain maps, since prom-client would hash the labels of each one. */
export class RequestCounts {
  private readonly byRoute = new Map<string, Map<number, number>>();

  constructor(registry: Registry) {
    const counter: Counter = new Counter({
      name: 'http_requests_total',
      help: 'HTTP answers, by route and status.',
      labelNames: ['route', 'status'],
      registers: [registry],
      collect: () => {
        counter.reset();
        for (const [route, byStatus] of this.byRoute) {
          for (const [status, count] of byStatus) counter.inc({ route, status }, count);
        }
      },
    });
  }

  /** `route` is a pattern of ours, never a path from outside, so that the labels stay few. */
  add(route: string, status: number): void {
    let byStatus = this.byRoute.get(route);
    if (!byStatus) this.byRoute.set(route, (byStatus = new Map<number, number>()));
    byStatus.set(status, (byStatus.get(status) ?? 0) + 1);
  }
}
