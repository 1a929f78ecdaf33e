import { messageOf, type Log } from '@evenkeel/logging';
import { CUT_OFF, outcomeOf, type Answer, type Call, type Failure } from './call';
import { History } from './history';
import { Ledger, type LedgerOptions } from './ledger';
import { isFuture } from './rules';
import { dueAtMs, isUnderWay, isWanted, noteRead, type Schedule } from './schedule';
import { Snapshot, type Quoting } from './snapshot';
import { STEP_MS } from './steady-time';

/** How often to look for the end of another instance's call, without and with clients who wait for it. */
const CALL_POLL_MS = 1000;
const AWAITED_POLL_MS = 50;
const MIN_PAUSE_MS = 5;

export interface RefresherOptions extends LedgerOptions {
  /** Settles within `rules.waitMs`, or once aborted, and never rejects. */
  fetchQuotes(signal: AbortSignal): Promise<Answer | Failure>;
  quoting: Quoting;
  historyMs: number;
  /** How often to look for what other instances have stored. */
  pollMs: number;
  log: Log;
}

/** Those who wait for a rate. */
export interface Audience {
  isWaiting(): boolean;
  onNews(): void;
}

/** Calls the upstream when that is wanted, due and affordable, and holds the newest snapshot. */
export class Refresher {
  readonly ledger: Ledger;
  readonly history: History;
  snapshot: Snapshot | undefined;
  mode: 'eager' | 'lazy' = 'eager';
  /** Why the store is away. */
  storeError: string | undefined;
  /** When the next call may be made, if it is wanted then. By the store's clock. */
  nextCallAtMs = 0;

  private newest: Call | undefined;
  /** By this process's clock, until the ledger has it. */
  private readAtMs: number | undefined;
  private starting = true;
  private stepping: Promise<void> | undefined;
  private stepAgain = false;
  private calling: Promise<void> | undefined;
  private cancelTimer: (() => void) | undefined;
  private readonly stopping = new AbortController();

  constructor(
    private readonly options: RefresherOptions,
    private readonly audience: Audience,
  ) {
    this.history = new History(options.historyMs, options.quoting);
    this.ledger = new Ledger(options, (call) => this.take(call));
  }

  /** By the store's clock. */
  get dueAtMs(): number {
    const { snapshot, ledger, options } = this;
    const bornAtMs = snapshot ? snapshot.bornAtMs - snapshot.offsetMs + ledger.offsetMs.least : -Infinity;
    return dueAtMs(ledger.schedule, bornAtMs + options.rules.expirationMs, options.rules);
  }

  noteRead(atMs: number): void {
    this.readAtMs = atMs;
    if (this.mode === 'eager') return;
    this.setMode('eager');
    void this.step();
  }

  /** Steps run one at a time. One that is asked for meanwhile follows at once. */
  step(): Promise<void> {
    if (this.stopping.signal.aborted) return Promise.resolve();
    this.stepAgain = true;
    return (this.stepping ??= this.runSteps());
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.stepping;
    await this.calling;
    this.cancelTimer?.();
    await this.ledger.leave().catch((error: unknown) => this.options.log.warn('store is away', { error }));
  }

  private async runSteps(): Promise<void> {
    this.cancelTimer?.();
    while (this.stepAgain) {
      this.stepAgain = false;
      const begun = await this.claim();
      if (begun) this.calling = this.call(begun);
      this.review();
      this.audience.onNews();
    }
    this.stepping = undefined;
    this.cancelTimer = this.options.clock.after(this.pauseMs(), () => void this.step());
  }

  /** Returns the schedule of a call that is paid for, if one is to be made now. */
  private async claim(): Promise<Schedule | undefined> {
    const { ledger } = this;
    const { log } = this.options;
    try {
      const begun = await ledger.sync((nowMs) => this.wantsCall(nowMs));
      if (this.storeError !== undefined) log.info('store is back');
      this.storeError = undefined;
      this.starting = false;
      return begun;
    } catch (error) {
      if (this.storeError === undefined) log.warn('store is away', { error });
      this.storeError = messageOf(error);
      if (this.starting) return undefined;
      return this.wantsCall(ledger.nowMs()) && ledger.drawableAtMs <= ledger.nowMs() ? ledger.draw() : undefined;
    }
  }

  private wantsCall(nowMs: number): boolean {
    const { ledger } = this;
    const { rules, instance } = this.options;
    // A lone instance has its store to itself, so a call that it is not making died with its last run.
    if (instance === undefined && ledger.schedule.calling && !this.calling) this.endingOf(ledger.schedule)(CUT_OFF, 0);
    this.adoptNewest();
    const isDue = this.dueAtMs <= nowMs;
    if (this.readAtMs !== undefined) {
      ledger.schedule = noteRead(ledger.schedule, Math.floor(this.readAtMs + ledger.offsetMs.least), rules);
      this.readAtMs = undefined;
    }
    // A start stands for a read, unless the stored snapshot will do. It is dated back, or it would pass for a read of
    // what an instance that starts at the same moment is about to fetch.
    if (this.starting && (isDue || ledger.schedule.failures > 0) && !isUnderWay(ledger.schedule, nowMs, rules)) {
      ledger.schedule = noteRead(ledger.schedule, Math.floor(nowMs - rules.refreshMs / 8), rules);
    }
    return isDue && isWanted(ledger.schedule, nowMs, rules) && !this.calling && !this.stopping.signal.aborted;
  }

  private async call(begun: Schedule): Promise<void> {
    const { clock, rules } = this.options;
    const end = this.endingOf(begun);
    const startMs = clock.now();
    const answer = await this.options.fetchQuotes(this.stopping.signal);
    // The backoff counts from the end of a call, which a clock that is set ahead meanwhile must not put off.
    end(answer, Math.min(rules.waitMs, Math.round(clock.now() - startMs)));
    this.calling = undefined;
    void this.step();
  }

  /** Dates a call, before any clock can step. Returns what records its end. */
  private endingOf(begun: Schedule): (answer: Answer | Failure, durationMs: number) => void {
    const { rules, source, instance = source, log } = this.options;
    const { calledAtMs: atMs, failures } = begun;
    const steadyAtMs = Math.min(atMs - this.ledger.stepsMs, this.ledger.steadyNowMs());
    const id = `${instance}-${steadyAtMs.toString(36)}`;
    return (answer, durationMs) => {
      const outcome = outcomeOf(answer, atMs + durationMs, rules.expirationMs);
      const { failure } = outcome;
      if (failure) log.warn('upstream call failed', { kind: failure.kind, error: failure.message, failures });
      else log.info('rates fetched', { durationMs });
      this.ledger.end(begun, { id, source, atMs, steadyAtMs, durationMs, ...outcome });
      this.adoptNewest();
    };
  }

  private take(call: Call): void {
    const { newest } = this;
    const nowMs = this.ledger.steadyNowMs();
    this.history.add(call);
    if (call.failure || isFuture(call.steadyAtMs, nowMs)) return;
    if (!newest || call.steadyAtMs > newest.steadyAtMs || isFuture(newest.steadyAtMs, nowMs)) this.newest = call;
  }

  /**
   * Apart from `take`, since a start reads a day of calls and needs only the last as a snapshot. Its age is the greater
   * of those by the store's clock and by steady time, and is taken anew once a step ahead has proved false.
   */
  private adoptNewest(): void {
    const { newest, snapshot, ledger } = this;
    if (!newest) return;
    const setBackMs = Math.max(0, newest.atMs - newest.steadyAtMs - ledger.stepsMs);
    const offsetMs = ledger.offsetMs.most + setBackMs;
    if (newest.id === snapshot?.id && offsetMs > snapshot.offsetMs - 2 * STEP_MS) return;
    this.snapshot = new Snapshot(newest, this.options.quoting, offsetMs);
  }

  private review(): void {
    const { ledger, dueAtMs } = this;
    const { rules } = this.options;
    const { schedule } = ledger;
    const nowMs = ledger.nowMs();
    const paidAtMs = this.storeError === undefined ? ledger.affordableAtMs : ledger.drawableAtMs;
    this.nextCallAtMs = Math.max(dueAtMs, paidAtMs);

    const isActive = this.readAtMs !== undefined || isWanted(schedule, nowMs, rules);
    const isUndecided = this.starting || isUnderWay(schedule, nowMs, rules) || (!schedule.failures && nowMs < dueAtMs);
    this.setMode(isActive || isUndecided ? 'eager' : 'lazy');
  }

  private pauseMs(): number {
    const { pollMs, rules } = this.options;
    const nowMs = this.ledger.nowMs();
    if (this.mode === 'lazy' || this.calling) return pollMs;
    if (isUnderWay(this.ledger.schedule, nowMs, rules))
      return this.audience.isWaiting() ? AWAITED_POLL_MS : CALL_POLL_MS;
    return Math.max(MIN_PAUSE_MS, Math.min(pollMs, this.nextCallAtMs - nowMs));
  }

  private setMode(mode: 'eager' | 'lazy'): void {
    if (mode !== this.mode) this.options.log.info('mode changed', { mode });
    this.mode = mode;
  }
}
