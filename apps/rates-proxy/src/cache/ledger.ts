import { CALLS_PER_READ, type Store } from '../store/store';
import {
  affordableAtMs,
  lastCallAtMs,
  liveReserves,
  renew,
  reservedCalls,
  spend,
  union,
  usedCalls,
  type Budget,
  type Reserve,
} from './budget';
import type { Call } from './call';
import type { Clock } from './clock';
import { DAY_MS, type Rules } from './rules';
import { beginCall, endCall, merge, NEVER_CALLED, type Schedule } from './schedule';
import { SteadyTime, type Steps } from './steady-time';

const FORMAT = 1;

/** The stored text. Instances that ask for different currencies have a schedule each, and one budget. */
interface Page extends Budget {
  format: number;
  steps?: Steps;
  schedules: Record<string, Schedule>;
}

const BLANK: Page = { format: FORMAT, spent: [], reserves: {}, schedules: {} };

export interface LedgerOptions {
  store: Store;
  clock: Clock;
  random: () => number;
  rules: Rules;
  source: string;
  /** Names this process among those that share the store. A lone instance has no name, and no reserve. */
  instance?: string;
}

/** This instance's copy of the budget and the schedule, and how it is kept in step with the store. */
export class Ledger {
  schedule = NEVER_CALLED;
  /** The store's clock less ours. It lies between these two, which are a round trip apart. */
  offsetMs = { least: 0, most: 0 };

  private readonly steady: SteadyTime;
  private page = BLANK;
  private text = '';
  private cursor = '0';
  private reserve: Reserve = { calls: 0, untilMs: 0, reported: 0 };
  private leaving = false;
  /** What the store has yet to hear of: when, in steady time, the reserve was drawn on, and how calls ended. */
  private drawnAtMs: number[] = [];
  private unsent: Call[] = [];
  private lastGood: Call | undefined;

  constructor(
    private readonly options: LedgerOptions,
    private readonly onCall: (call: Call) => void,
  ) {
    this.steady = new SteadyTime(options.clock, options.instance !== undefined);
  }

  /** The store's time, or a little less. */
  nowMs(): number {
    return Math.floor(this.options.clock.now() + this.offsetMs.least);
  }

  steadyNowMs(): number {
    return this.steady.nowMs(this.nowMs());
  }

  /** The store's clock less steady time. */
  get stepsMs(): number {
    return this.steady.stepsMs;
  }

  get quota(): { used: number; reserved: number; limit: number } {
    const nowMs = this.steadyNowMs();
    const budget = this.report(this.page, nowMs);
    return { used: usedCalls(budget, nowMs), reserved: reservedCalls(budget), limit: this.options.rules.dailyQuota };
  }

  /** When the budget next pays for a call. */
  get affordableAtMs(): number {
    return this.roomAtMs(this.report(this.page, this.steadyNowMs())) + this.stepsMs;
  }

  /** When the reserve next pays for a call. It is for regular refreshes: retries would drain it in minutes. */
  get drawableAtMs(): number {
    const { calls, untilMs } = this.reserve;
    const { refreshMs, waitMs } = this.options.rules;
    const atMs = (this.drawnAtMs.at(-1) ?? -Infinity) + refreshMs;
    const nowMs = this.steadyNowMs();
    return calls > 0 && Math.max(atMs, nowMs) + waitMs < untilMs ? this.nowMs() + atMs - nowMs : Infinity;
  }

  /**
   * Exchanges news with the store, and records a call if one is wanted and affordable. Of the instances that claim at
   * once, one succeeds, and the others are asked again. Returns the call's schedule, now safe in the store.
   */
  async sync(wantsCall: (nowMs: number) => boolean): Promise<Schedule | undefined> {
    const { store, rules, random, source, instance } = this.options;
    for (;;) {
      const { stored, nowMs } = await this.read();
      const steadyMs = nowMs - this.stepsMs;
      let budget = this.report(this.page, steadyMs);
      if (instance !== undefined) budget = this.renewReserve(budget, instance, steadyMs);

      const claims = wantsCall(nowMs) && this.roomAtMs(budget) <= steadyMs;
      const begun = claims ? beginCall(this.schedule, nowMs, rules, random) : undefined;
      const schedules = Object.entries({ ...this.page.schedules, [source]: begun ?? this.schedule });
      const page: Page = {
        format: FORMAT,
        steps: this.steady.steps,
        spent: spend(budget.spent, begun ? [steadyMs] : [], steadyMs, rules),
        reserves: budget.reserves,
        schedules: Object.fromEntries(schedules.filter(([, it]) => it.calledAtMs + DAY_MS > nowMs)),
      };
      const text = JSON.stringify(page);
      const calls = [...this.unsent];
      if ((text !== stored || calls.length > 0) && !(await store.write(stored, text, calls))) continue;

      this.page = page;
      this.text = text;
      this.unsent = this.unsent.slice(calls.length);
      this.drawnAtMs = [];
      this.reserve = page.reserves[instance ?? ''] ?? { ...this.reserve, calls: 0 };
      if (begun) this.schedule = merge(begun, this.schedule, nowMs);
      return begun;
    }
  }

  /** Pays for a call from the reserve. The caller has checked `drawableAtMs`. */
  draw(): Schedule {
    const nowMs = this.nowMs();
    this.reserve = { ...this.reserve, calls: this.reserve.calls - 1 };
    this.drawnAtMs.push(this.steadyNowMs());
    return (this.schedule = beginCall(this.schedule, nowMs, this.options.rules, this.options.random));
  }

  end(begun: Schedule, call: Call): void {
    const { rules, random } = this.options;
    this.schedule = merge(this.schedule, endCall(begun, call, rules, random), this.nowMs());
    this.unsent.push(call);
    this.take(call);
  }

  /** Gives back what is left of the reserve. */
  async leave(): Promise<void> {
    this.leaving = true;
    await this.sync(() => false);
  }

  private async read(): Promise<{ stored: string; nowMs: number }> {
    const { store, clock, source, rules } = this.options;
    const [askedAtMs, askedAtUptimeMs] = [clock.now(), clock.uptimeMs()];
    const { nowMs, ledger, calls, cursor } = await store.read(this.cursor);
    // The store's reading is cut to a whole millisecond.
    this.offsetMs = { least: nowMs - clock.now(), most: nowMs + 1 - askedAtMs };

    const page = ledger === this.text ? this.page : parsePage(ledger);
    this.steady.observe(nowMs, askedAtUptimeMs, page.steps, lastCallAtMs(page.spent, rules));
    if (ledger !== this.text) {
      this.page = { ...page, spent: union(page.spent, this.page.spent, nowMs - this.stepsMs) };
      this.text = ledger;
    }
    const stored = this.page.schedules[source] ?? NEVER_CALLED;
    this.schedule = merge(stored, this.schedule, nowMs);

    this.cursor = cursor;
    for (const call of calls.filter((it) => it.source === source)) {
      // A write may arrive though its reply is lost.
      this.unsent = this.unsent.filter(({ id }) => id !== call.id);
      this.take(call);
    }
    if (calls.length >= CALLS_PER_READ) return this.read();

    const { lastGood } = this;
    const isLost = lastGood?.atMs === this.schedule.freshAtMs && stored.freshAtMs < lastGood.atMs;
    if (isLost && lastGood.atMs + DAY_MS > nowMs && !this.unsent.includes(lastGood)) this.unsent.push(lastGood);
    return { stored: ledger, nowMs };
  }

  private roomAtMs(budget: Budget): number {
    const { rules } = this.options;
    return affordableAtMs(budget, lastCallAtMs(budget.spent, rules), rules);
  }

  private take(call: Call): void {
    // A store that has lost its newest call gives the older ones again.
    if (!call.failure && call.atMs === this.schedule.freshAtMs) this.lastGood = call;
    this.onCall(call);
  }

  /** The budget, with the calls that were drawn moved from the reserve to what is spent. */
  private report(budget: Budget, nowMs: number): Budget {
    const { instance, rules } = this.options;
    const reserves = liveReserves(budget, nowMs);
    if (instance === undefined) return { spent: budget.spent, reserves };
    const { reported } = this.reserve;
    const arrived = Math.max(0, (reserves[instance]?.reported ?? 0) - reported);
    reserves[instance] = { ...this.reserve, reported: reported + this.drawnAtMs.length };
    return { spent: spend(budget.spent, this.drawnAtMs.slice(arrived), nowMs, rules), reserves };
  }

  private renewReserve({ spent, reserves }: Budget, instance: string, nowMs: number): Budget {
    const { [instance]: own, ...others } = reserves;
    if (this.leaving) return { spent, reserves: others };
    const renewed = renew(own!, { spent, reserves: others }, nowMs, this.options.rules);
    // A crash loop must not fill the page with empty reserves.
    const isEmpty = renewed.calls === 0 && renewed.reported === 0;
    return { spent, reserves: isEmpty ? others : { ...reserves, [instance]: renewed } };
  }
}

function parsePage(text: string): Page {
  const page = text ? (JSON.parse(text) as Page) : BLANK;
  if (page.format !== FORMAT) throw new Error('its ledger was written by another version of this service');
  return page;
}
