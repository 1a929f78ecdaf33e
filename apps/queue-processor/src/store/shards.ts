import type { Log } from '@evenkeel/logging';
import type { OnApplicationShutdown } from '@nestjs/common';
import { crc32 } from 'node:zlib';
import { rulesOf } from '../policy/rules';
import type { Settings } from '../settings';
import type { Store, Terms, Totals } from './store';

/** The stores that the queues are spread over: one, unless `--shards` says otherwise. */
export class Shards implements OnApplicationShutdown {
  private constructor(
    readonly stores: Store[],
    private readonly close: () => void | Promise<void>,
  ) {}

  /** Each store is imported on demand, so that a service on Redis loads no native module. */
  static async open(settings: Settings, log: Log): Promise<Shards> {
    const terms: Terms = {
      intervalMs: settings.pace,
      rules: rulesOf(settings),
      leaseMs: settings.ackTimeoutMs,
      maxBacklog: Math.ceil(settings.maxBacklog / settings.shards),
      idempotencyMs: settings.idempotencyWindowMs,
    };
    if (settings.redisUrl.length > 0) {
      const { RedisShards } = await import('./redis/redis-shards');
      const redis = await RedisShards.open(settings, terms, log);
      return new Shards(redis.stores, () => redis.close());
    }
    const { SqliteStore } = await import('./sqlite/sqlite-store');
    const sqlite = await SqliteStore.open(settings.dataDir, terms);
    return new Shards([sqlite], () => sqlite.close());
  }

  indexOf(queue: string): number {
    return this.stores.length === 1 ? 0 : crc32(queue) % this.stores.length;
  }

  of(queue: string): Store {
    return this.stores[this.indexOf(queue)]!;
  }

  async totals(): Promise<Totals> {
    const all = await Promise.all(this.stores.map((store) => store.totals()));
    const sum = (field: keyof Totals): number => all.reduce((total, it) => total + it[field], 0);
    return { backlog: sum('backlog'), leased: sum('leased'), deadLetters: sum('deadLetters'), queues: sum('queues') };
  }

  async onApplicationShutdown(): Promise<void> {
    await this.close();
  }
}
