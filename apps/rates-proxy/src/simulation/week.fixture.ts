import type { Failure } from '../cache/call';
import type { Reading, Unavailable } from '../cache/rates-cache';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../cache/rules';
import { DEFAULT_RULES, START_MS, World, type Instance } from './world.fixture';

const [OPENS_MS, CLOSES_MS] = [7 * HOUR_MS, 23 * HOUR_MS];
const MAX_DAY_GAP_MS = 30_000;
const MAX_NIGHT_GAP_MS = 3 * HOUR_MS;
/** Far rarer than the service's, which makes the run quick and leaves replicas less well informed. */
const POLL_MS = 2 * MINUTE_MS;
export const RECOVERY_MS = 5 * MINUTE_MS;

/** A span of the week, from its `hour`. Each one ends by day, when there are reads to show the recovery. */
export interface Trouble {
  hour: number;
  minutes: number;
  what: Failure['kind'] | 'crash-loop' | 'store-away' | 'store-losing-replies' | 'store-emptied';
  /** Clients must not notice it. */
  harmless?: boolean;
}

export interface Scenario {
  replicas: number;
  dailyQuota?: number;
  troubles: Trouble[];
}

export interface Tally {
  reads: number;
  refused: number;
  calls: number;
  mostCallsInADay: number;
  oldestServedMs: number;
  longestWaitMs: number;
  /** Reads that were not answered at once, though traffic was steady and all was well. */
  needlessWaits: number;
  /** The longest time from the last read or start to a call. */
  longestUnreadMs: number;
  slowestRecoveryMs: number;
}

/** Seven days of reads every few seconds, and of nights with one every hour or two. */
export class Week {
  private readonly world: World;
  private readonly instances: Instance[];
  private readonly demandsAtMs = [START_MS];
  private recoveringSinceMs: number | undefined;
  private readonly tally = {
    reads: 0,
    refused: 0,
    oldestServedMs: 0,
    longestWaitMs: 0,
    needlessWaits: 0,
    slowestRecoveryMs: 0,
  };

  constructor(
    private readonly scenario: Scenario,
    seed: number,
  ) {
    const { replicas, dailyQuota = DEFAULT_RULES.dailyQuota } = scenario;
    this.world = new World(seed, { ...DEFAULT_RULES, dailyQuota }, POLL_MS);
    this.instances = Array.from({ length: replicas }, () => this.world.start({ lone: replicas === 1 }));
  }

  async run(): Promise<Tally> {
    const { world, demandsAtMs } = this;
    for (const trouble of this.scenario.troubles) world.after(trouble.hour * HOUR_MS, () => this.begin(trouble));
    world.after(1000, () => this.readAndRepeat());
    await world.advance(7 * DAY_MS);

    let demand = 0;
    const unreadMs = world.callsAtMs.map((atMs) => {
      while ((demandsAtMs[demand + 1] ?? Infinity) <= atMs) demand++;
      return atMs - demandsAtMs[demand]!;
    });
    return {
      ...this.tally,
      calls: world.callsAtMs.length,
      mostCallsInADay: world.mostCallsInADay(),
      longestUnreadMs: Math.max(...unreadMs),
      slowestRecoveryMs: this.recoveringSinceMs === undefined ? this.tally.slowestRecoveryMs : Infinity,
    };
  }

  private begin({ what, minutes }: Trouble): void {
    const { world } = this;
    const endMs = world.nowMs + minutes * MINUTE_MS;
    if (what === 'crash-loop') this.crashUntil(endMs);
    else if (what === 'store-away') world.storeIs = 'away';
    else if (what === 'store-losing-replies') world.storeIs = 'losing-replies';
    else if (what === 'store-emptied') world.stored = { ledger: '', calls: [] };
    else world.fault = what;
    world.after(endMs - world.nowMs, () => {
      if (what.startsWith('store')) world.storeIs = 'up';
      else if (what !== 'crash-loop') world.fault = undefined;
      if (!world.fault) this.recoveringSinceMs ??= world.nowMs;
    });
  }

  /** Lives are often shorter than a call. */
  private crashUntil(endMs: number): void {
    const { world, instances } = this;
    const index = Math.floor(world.random() * instances.length);
    instances[index]!.kill();
    instances[index] = world.start({ lone: instances.length === 1 });
    this.demandsAtMs.push(world.nowMs);
    const lifeMs = world.random() ** 3 * 30_000;
    if (world.nowMs + lifeMs < endMs) world.after(lifeMs, () => this.crashUntil(endMs));
  }

  private readAndRepeat(): void {
    const { world, tally } = this;
    const askedAtMs = world.nowMs;
    const timeOfDayMs = askedAtMs % DAY_MS;
    const isDay = timeOfDayMs >= OPENS_MS && timeOfDayMs < CLOSES_MS;
    const untilOpenMs = (OPENS_MS - timeOfDayMs + DAY_MS) % DAY_MS;
    const gapMs = isDay ? world.random() * MAX_DAY_GAP_MS : Math.min(untilOpenMs, world.random() * MAX_NIGHT_GAP_MS);
    world.after(gapMs, () => this.readAndRepeat());

    const instance = this.instances[Math.floor(world.random() * this.instances.length)]!;
    if (!instance.isUp) return;
    tally.reads++;
    this.demandsAtMs.push(askedAtMs);
    const outcome = world.read(instance);
    if (!(outcome instanceof Promise)) return this.count(outcome, askedAtMs);
    if (isDay && timeOfDayMs > OPENS_MS + POLL_MS + MINUTE_MS && this.isHealthy()) tally.needlessWaits++;
    void outcome.then((it) => this.count(it, askedAtMs));
  }

  private count(outcome: Reading | Unavailable, askedAtMs: number): void {
    const { tally } = this;
    const { nowMs } = this.world;
    tally.longestWaitMs = Math.max(tally.longestWaitMs, nowMs - askedAtMs);
    if (!('rates' in outcome)) return void tally.refused++;
    tally.oldestServedMs = Math.max(tally.oldestServedMs, nowMs - Number(outcome.rates[0]!.price));
    tally.slowestRecoveryMs = Math.max(tally.slowestRecoveryMs, nowMs - (this.recoveringSinceMs ?? nowMs));
    this.recoveringSinceMs = undefined;
  }

  private isHealthy(): boolean {
    return this.scenario.troubles.every(({ hour, minutes, harmless }) => {
      const sinceMs = this.world.nowMs - START_MS - hour * HOUR_MS;
      return harmless || sinceMs < 0 || sinceMs > minutes * MINUTE_MS + RECOVERY_MS;
    });
  }
}
