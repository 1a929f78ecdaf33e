import { Refresher, type RefresherOptions } from './refresher';
import { HOUR_MS } from './rules';
import { isUnderWay } from './schedule';
import { isIdentity, Snapshot, type Rate } from './snapshot';

const MAX_WAITERS = 20_000;
const STORE_RETRY_MS = 5000;
const NEGLECT_MS = 2 * HOUR_MS;

export interface Demand {
  /** Such as `USDJPY`. */
  pairs: string[];
  maxAgeMs: number;
}

/** Rates of one snapshot, in the order asked. */
export interface Reading {
  rates: Rate[];
  /** How much longer all of them are valid. */
  lifeMs: number;
  etag: string;
}

export interface Unavailable {
  cause: string;
  retryAfterMs: number;
}

interface Waiter {
  demand: Demand;
  deadlineMs: number;
  settle(outcome: Reading | Unavailable): void;
}

/** What clients read from. It answers from memory, and checks the age of every rate on every read. */
export class RatesCache {
  readonly refresher: Refresher;
  served = 0;

  private readonly waiters = new Set<Waiter>();

  constructor(readonly options: RefresherOptions) {
    this.refresher = new Refresher(options, { isWaiting: () => this.waiters.size > 0, onNews: () => this.review() });
  }

  get waiting(): number {
    return this.waiters.size;
  }

  /** The age of the snapshot's youngest rate. */
  get ageMs(): number | undefined {
    const { snapshot } = this.refresher;
    return snapshot && Math.floor(this.options.clock.now() + snapshot.offsetMs - snapshot.bornAtMs);
  }

  get hasValidRates(): boolean {
    return (this.ageMs ?? Infinity) < this.options.rules.expirationMs;
  }

  /** Counts as activity. When it returns nothing, the caller goes on to `wait`. */
  read(demand: Demand): Reading | undefined {
    const nowMs = this.options.clock.now();
    this.refresher.noteRead(nowMs);
    return this.isNeglected(nowMs) && !demand.pairs.every(isIdentity) ? undefined : this.serve(demand, nowMs);
  }

  /** Waits for the call that all clients share, if one is under way or comes within the wait timeout. */
  wait(demand: Demand): Promise<Reading | Unavailable> {
    const { clock, rules } = this.options;
    const deadlineMs = clock.now() + rules.waitMs;
    if (this.waiters.size >= MAX_WAITERS || !this.expectsCallBy(deadlineMs)) {
      return Promise.resolve(this.atOnce(demand));
    }
    return new Promise((resolve) => {
      const settle = (outcome: Reading | Unavailable): void => {
        this.waiters.delete(waiter);
        cancel();
        resolve(outcome);
      };
      const waiter = { demand, deadlineMs, settle };
      const cancel = clock.after(rules.waitMs, () => settle(this.atOnce(demand)));
      this.waiters.add(waiter);
      if (this.waiters.size === 1) void this.refresher.step();
    });
  }

  /** What a read would find, without being one. */
  peek(): { pair: string; rate: Rate; ageMs: number }[] {
    const { snapshot } = this.refresher;
    if (!snapshot) return [];
    const nowMs = this.options.clock.now() + snapshot.offsetMs;
    return [...snapshot.quotes.keys()]
      .sort()
      .map((pair) => ({ pair, rate: snapshot.rate(pair)!, ageMs: Math.floor(nowMs - snapshot.rate(pair)!.bornAtMs) }))
      .filter(({ ageMs }) => ageMs < this.options.rules.expirationMs);
  }

  /** Why no newer rates have come, if something is wrong. */
  get obstacle(): string | undefined {
    const { ledger, storeError, nextCallAtMs, dueAtMs } = this.refresher;
    const { lastError, freshAtMs, calling } = ledger.schedule;
    const { dailyQuota, waitMs } = this.options.rules;
    const causes = [];
    if (lastError && lastError.atMs > freshAtMs) causes.push(lastError.message);
    else if (calling) causes.push(`The upstream has not answered yet (its timeout is ${waitMs} ms).`);

    if (storeError !== undefined) causes.push(`The store is away, so calls cannot be recorded: ${storeError}`);
    else if (nextCallAtMs > Math.max(dueAtMs, ledger.nowMs())) {
      causes.push(`The daily quota has no call to spare: ${ledger.quota.used} of ${dailyQuota} are used.`);
    }
    return causes.join(' ') || undefined;
  }

  async stop(): Promise<void> {
    for (const waiter of this.waiters) waiter.settle({ cause: 'The service is stopping.', retryAfterMs: 0 });
    await this.refresher.stop();
  }

  /** A daily rate is valid for a week. When nobody has asked for a newer one in hours, that is worth a wait. */
  private isNeglected(nowMs: number): boolean {
    const { snapshot, ledger } = this.refresher;
    if (!snapshot) return false;
    const askedAtMs = Math.max(snapshot.calledAtMs, ledger.schedule.lastError?.atMs ?? 0);
    return nowMs + snapshot.offsetMs - askedAtMs > Math.max(NEGLECT_MS, 2 * this.options.rules.refreshMs);
  }

  /** The answer for a client who can wait no longer. */
  private atOnce(demand: Demand): Reading | Unavailable {
    return this.serve(demand, this.options.clock.now()) ?? this.unavailable(demand);
  }

  private serve(demand: Demand, nowMs: number): Reading | undefined {
    const { snapshot, ledger } = this.refresher;
    let reading = snapshot && this.readFrom(snapshot, demand, nowMs);
    if (!reading && demand.pairs.every(isIdentity)) {
      // A currency against itself needs no upstream.
      const atMs = ledger.nowMs();
      const empty = new Snapshot({ id: String(atMs), atMs }, this.options.quoting, atMs - nowMs);
      reading = this.readFrom(empty, demand, nowMs);
    }
    if (reading) this.served++;
    return reading;
  }

  private readFrom(snapshot: Snapshot, { pairs, maxAgeMs }: Demand, nowMs: number): Reading | undefined {
    const rates: Rate[] = [];
    let bornAtMs = Infinity;
    for (const pair of pairs) {
      const rate = snapshot.rate(pair);
      if (!rate) return undefined;
      if (rate.bornAtMs < bornAtMs) bornAtMs = rate.bornAtMs;
      rates.push(rate);
    }
    const lifeMs = bornAtMs + Math.min(maxAgeMs, this.options.rules.expirationMs) - (nowMs + snapshot.offsetMs);
    return lifeMs > 0 ? { rates, lifeMs, etag: snapshot.etag } : undefined;
  }

  private review(): void {
    for (const waiter of this.waiters) {
      const reading = this.read(waiter.demand);
      if (reading) waiter.settle(reading);
      else if (!this.expectsCallBy(waiter.deadlineMs)) waiter.settle(this.atOnce(waiter.demand));
    }
  }

  private expectsCallBy(deadlineMs: number): boolean {
    const { ledger, nextCallAtMs } = this.refresher;
    if (isUnderWay(ledger.schedule, ledger.nowMs(), this.options.rules)) return true;
    return nextCallAtMs < deadlineMs + ledger.offsetMs.least;
  }

  private unavailable(demand: Demand): Unavailable {
    const { ledger, nextCallAtMs, snapshot } = this.refresher;
    const { clock } = this.options;
    const finds = (pair: string, maxAgeMs: number): boolean =>
      Boolean(snapshot && this.readFrom(snapshot, { pairs: [pair], maxAgeMs }, clock.now()));
    const pair = demand.pairs.find((it) => !isIdentity(it) && !finds(it, demand.maxAgeMs)) ?? demand.pairs[0]!;

    let lack = `There is no valid rate for ${pair}.`;
    if (finds(pair, Infinity)) lack = `The rate for ${pair} is older than maxAge.`;
    else if (this.hasValidRates) lack += " The upstream's last answer lacked it, or had a bad or old one.";
    const crowd = this.waiters.size >= MAX_WAITERS ? `${MAX_WAITERS} clients are waiting already.` : undefined;
    return {
      cause: [lack, crowd ?? this.obstacle].join(' ').trim(),
      retryAfterMs: nextCallAtMs === Infinity ? STORE_RETRY_MS : nextCallAtMs - ledger.nowMs(),
    };
  }
}
