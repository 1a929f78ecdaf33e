import { exposeMetrics, SETTINGS, type Status } from '@evenkeel/service';
import { Inject, Injectable } from '@nestjs/common';
import { Registry } from 'prom-client';
import { RatesCache } from './cache/rates-cache';
import type { Settings } from './settings';

@Injectable()
export class RatesStatus implements Status {
  constructor(
    private readonly cache: RatesCache,
    @Inject(SETTINGS) private readonly settings: Settings,
    registry: Registry,
  ) {
    const { refresher, options } = cache;
    const { ledger } = refresher;
    exposeMetrics(registry, {
      rates_eager: ['1 while rates are refreshed, 0 while lazy.', () => Number(refresher.mode === 'eager')],
      rates_age_seconds: ['The age of the snapshot; 0 before the first.', () => (cache.ageMs ?? 0) / 1000],
      rates_quota_used: ['Upstream calls in the last 24 hours.', () => ledger.quota.used],
      rates_quota_reserved: ['Calls held for when Redis is away.', () => ledger.quota.reserved],
      rates_quota_limit: ['The most upstream calls in any 24 hours.', () => options.rules.dailyQuota],
      rates_upstream_failures: ['Upstream calls that have failed since the last good one.', () => this.failures],
      rates_store_up: ['1 while calls can be recorded.', () => Number(refresher.storeError === undefined)],
      rates_waiting_clients: ['Clients that wait for a call.', () => cache.waiting],
      rates_reads_total: ['Reads that were answered with rates.', () => cache.served],
    });
  }

  stats(): object {
    const { refresher, options, ageMs, served, waiting } = this.cache;
    const { ledger, mode, nextCallAtMs, storeError } = refresher;
    const { lastError } = ledger.schedule;
    const nowMs = ledger.nowMs();
    const willCall = mode === 'eager' && nextCallAtMs !== Infinity;
    return {
      provider: this.settings.provider,
      mode,
      ageMs: ageMs ?? null,
      expirationMs: options.rules.expirationMs,
      quota: ledger.quota,
      nextRefreshAt: willCall ? new Date(Math.max(nowMs, nextCallAtMs)) : null,
      failures: this.failures,
      lastError: lastError ? { at: new Date(lastError.atMs), kind: lastError.kind, message: lastError.message } : null,
      storeError: storeError ?? null,
      reads: served,
      waiting,
    };
  }

  /** A lazy cache is ready, or a load balancer would send no read to wake it. */
  whyNotReady(): string | undefined {
    const { refresher, hasValidRates, obstacle } = this.cache;
    if (refresher.mode === 'lazy' || hasValidRates) return undefined;
    return `There are no valid rates. ${obstacle ?? 'They are being fetched.'}`;
  }

  private get failures(): number {
    const { failures, calling } = this.cache.refresher.ledger.schedule;
    return failures - Number(calling);
  }
}
