import { MinHeap } from '@evenkeel/heap';
import { createLog } from '@evenkeel/logging';
import { seededRandom } from '@evenkeel/testing';
import { setImmediate } from 'node:timers/promises';
import type { Answer, Call, Failure } from '../cache/call';
import type { Clock } from '../cache/clock';
import { RatesCache, type Reading, type Unavailable } from '../cache/rates-cache';
import { DAY_MS, type Rules } from '../cache/rules';
import { oneFrame } from '../providers/one-frame';
import { CALLS_PER_READ, type Store } from '../store/store';

export const START_MS = Date.UTC(2030, 0, 7);
export const DEFAULT_RULES: Rules = { ...oneFrame.defaults, waitMs: 10_000 };

const log = createLog('simulation', 'silent');

interface Timer {
  atMs: number;
  order: number;
  action?: () => void;
}

export interface Instance {
  cache: RatesCache;
  /** It serves once it has started. */
  isUp: boolean;
  kill(): void;
}

/** A fake clock, with a store and an upstream that live on it, for any number of real caches. */
export class World {
  nowMs = START_MS;
  /** When the upstream saw each call. */
  readonly callsAtMs: number[] = [];
  fault: Failure['kind'] | undefined;
  retryAfterMs: number | undefined;
  /** How old the upstream's rates are as it sends them. */
  lagMs = 0;
  storeIs: 'up' | 'away' | 'losing-replies' = 'up';
  /** How far the store's clock is set ahead. */
  storeSkewMs = 0;
  /** How far the instances' own clocks were set ahead, which they take for a suspension. */
  falseSleepMs = 0;
  stored = { ledger: '', calls: [] as { id: number; call: Call }[] };
  readonly random: () => number;

  private readonly timers = new MinHeap<Timer>((a, b) => (a.atMs - b.atMs || a.order - b.order) < 0);
  private serial = 0;

  constructor(
    seed: number,
    readonly rules = DEFAULT_RULES,
    private readonly pollMs = 1000,
  ) {
    this.random = seededRandom(seed);
  }

  after(delayMs: number, action: () => void): () => void {
    const timer: Timer = { atMs: this.nowMs + Math.max(0, Math.ceil(delayMs)), order: this.serial++, action };
    this.timers.push(timer);
    return () => (timer.action = undefined);
  }

  async advance(spanMs: number): Promise<void> {
    const endMs = this.nowMs + spanMs;
    await setImmediate();
    while ((this.timers.peek()?.atMs ?? Infinity) <= endMs) {
      const { atMs, action } = this.timers.pop()!;
      if (!action) continue;
      this.nowMs = atMs;
      action();
      await setImmediate();
    }
    this.nowMs = endMs;
  }

  /** A lone instance has no reserve, as one on SQLite has none. */
  start({ lone = false, source = 'source' } = {}): Instance {
    let isAlive = true;
    const epochMs = this.nowMs - Math.floor(this.random() * DAY_MS);
    const clock: Clock = {
      now: () => this.nowMs - epochMs + this.falseSleepMs,
      uptimeMs: () => this.nowMs - START_MS,
      bootId: 'world',
      after: (delayMs, action) => this.after(delayMs, () => isAlive && action()),
    };
    const cache = new RatesCache({
      clock,
      log,
      source,
      store: this.storeFor(clock),
      random: this.random,
      rules: this.rules,
      pollMs: this.pollMs,
      historyMs: DAY_MS,
      instance: lone ? undefined : `instance-${this.serial++}`,
      quoting: { hasSpread: false },
      fetchQuotes: () => this.answer(clock),
    });
    const instance: Instance = { cache, isUp: false, kill: () => (isAlive = instance.isUp = false) };
    void cache.refresher.step().then(() => (instance.isUp = isAlive));
    return instance;
  }

  /** As the routes do it. The price of a rate is the instant at which the upstream made it. */
  read({ cache }: Instance, maxAgeMs = Infinity): Reading | Promise<Reading | Unavailable> {
    const demand = { pairs: ['USDJPY'], maxAgeMs };
    return cache.read(demand) ?? cache.wait(demand);
  }

  mostCallsInADay(): number {
    let [first, most] = [0, 0];
    for (const [index, atMs] of this.callsAtMs.entries()) {
      while (this.callsAtMs[first]! < atMs - DAY_MS) first++;
      most = Math.max(most, index - first + 1);
    }
    return most;
  }

  private answer(clock: Clock): Promise<Answer | Failure> {
    const { fault, retryAfterMs } = this;
    const bornAtMs = this.nowMs - this.lagMs;
    this.callsAtMs.push(this.nowMs);
    const quotes = [{ pair: 'USDJPY', price: String(bornAtMs), publishedAtMs: bornAtMs }];
    const answer = { quotes, sentAtMs: this.nowMs };
    const tookMs = fault === 'timeout' ? this.rules.waitMs : 50 + this.random() * 450;
    return new Promise((resolve) =>
      clock.after(tookMs, () => resolve(fault ? { kind: fault, message: fault, retryAfterMs } : answer)),
    );
  }

  /** Each operation takes effect at once and answers a little later, so that instances race. */
  private storeFor(clock: Clock): Store {
    const trip = <Reply>(isWrite: boolean, operation: () => Reply): Promise<Reply> => {
      if (this.storeIs === 'away') return Promise.reject(new Error('away'));
      const reply = operation();
      const isLost = isWrite && this.storeIs === 'losing-replies';
      return new Promise((resolve, reject) =>
        clock.after(1 + this.random() * 3, () => (isLost ? reject(new Error('no reply')) : resolve(reply))),
      );
    };
    return {
      read: (cursor) =>
        trip(false, () => {
          const { ledger, calls } = this.stored;
          const news = calls.slice(calls.findIndex(({ id }) => id === Number(cursor)) + 1).slice(0, CALLS_PER_READ);
          const nowMs = this.nowMs + this.storeSkewMs;
          return { nowMs, ledger, calls: news.map(({ call }) => call), cursor: String(news.at(-1)?.id ?? cursor) };
        }),
      write: (expected, ledger, calls) =>
        trip(true, () => {
          if (this.stored.ledger !== expected) return false;
          const added = calls.map((call) => ({ id: ++this.serial, call }));
          this.stored = { ledger, calls: [...this.stored.calls, ...added].slice(-100) };
          return true;
        }),
      close: () => Promise.resolve(),
    };
  }
}
