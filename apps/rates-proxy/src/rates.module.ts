import { Log } from '@evenkeel/logging';
import { RedisConnection } from '@evenkeel/redis';
import { SETTINGS, Status } from '@evenkeel/service';
import { Module, type OnApplicationBootstrap, type OnApplicationShutdown, type OnModuleDestroy } from '@nestjs/common';
import { randomBytes } from 'node:crypto';
import { SystemClock } from './cache/clock';
import { RatesCache } from './cache/rates-cache';
import { Upstream } from './providers/upstream';
import { RateRoutes } from './routes/rate-routes';
import { RecordsController } from './routes/records.controller';
import { rulesOf, upstreamOf, type Settings } from './settings';
import { RatesStatus } from './status';
import { RedisStore } from './store/redis-store';
import { Store } from './store/store';

const POLL_MS = 1000;

async function openStore(settings: Settings, log: Log): Promise<Store> {
  const { redisUrl, redisPrefix, dataDir, provider, historyMs } = settings;
  // The snapshot is one of the calls.
  const keepMs = Math.max(historyMs, rulesOf(settings).expirationMs);
  if (redisUrl.length > 0)
    return new RedisStore(await RedisConnection.open(settings, log), redisPrefix, provider, keepMs);
  const { SqliteStore } = await import('./store/sqlite-store');
  return SqliteStore.open(dataDir, provider, keepMs);
}

function createCache(settings: Settings, log: Log, store: Store): RatesCache {
  const upstream = new Upstream(upstreamOf(settings));
  return new RatesCache({
    store,
    log,
    clock: new SystemClock(),
    random: Math.random,
    rules: rulesOf(settings),
    historyMs: settings.historyMs,
    pollMs: POLL_MS,
    instance: settings.redisUrl.length > 0 ? randomBytes(6).toString('hex') : undefined,
    source: upstream.source,
    quoting: upstream.quoting,
    fetchQuotes: (signal) => upstream.fetchQuotes(signal),
  });
}

@Module({
  controllers: [RecordsController],
  providers: [
    { provide: Store, useFactory: openStore, inject: [SETTINGS, Log] },
    { provide: RatesCache, useFactory: createCache, inject: [SETTINGS, Log, Store] },
    { provide: Status, useClass: RatesStatus },
    RateRoutes,
  ],
})
export class RatesModule implements OnApplicationBootstrap, OnModuleDestroy, OnApplicationShutdown {
  constructor(
    private readonly cache: RatesCache,
    private readonly store: Store,
  ) {}

  onApplicationBootstrap(): Promise<void> {
    return this.cache.refresher.step();
  }

  onModuleDestroy(): Promise<void> {
    return this.cache.stop();
  }

  onApplicationShutdown(): Promise<void> {
    return this.store.close();
  }
}
