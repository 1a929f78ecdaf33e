import { oncePerTurn } from '@evenkeel/batch';
import { messageOf, type Log } from '@evenkeel/logging';
import { setTimeout as sleep } from 'node:timers/promises';
import { ruleOf, type Rules } from '../policy/rules';
import { TIMING } from '../policy/schedule';
import {
  STALE,
  type Failure,
  type Lease,
  type LeaseDeparture,
  type Settlement,
  type Step,
  type Store,
} from '../store/store';
import type { Courier, Outlet } from './courier';
import type { Polls, Source } from './polls';
import type { Tally } from './tally';

/** A step is made at least this often, for chores and in case word of a change was lost. */
const MAX_SLEEP_MS = 5000;
/** How long a change may wait to be filed while nothing could be delivered anyway. */
const LAZY_MS = 100;
const RETRY_MS = 250;
const STOP_CHECK_MS = 10;

/** A worker waits for the result of its settlements. Ours are tried until the store has them. */
interface Request {
  settlements: Settlement[];
  resolve(results: number[]): void;
  reject(error: unknown): void;
}

/** Drives one store with one timer: each step settles what has ended, and leases what there is room for. */
export class Dispatcher implements Source {
  changes = 0;
  /** Why the last step failed. */
  failure: string | undefined;
  readonly couriers: Courier[] = [];

  /** Leases that our couriers are delivering. */
  private readonly held = new Set<string>();
  private settlements: Settlement[] = [];
  private departures: LeaseDeparture[] = [];
  private requests: Request[] = [];
  private phase: 'new' | 'running' | 'stopping' | 'stopped' = 'new';
  private isStepping = false;
  private isWanted = false;
  private pacedUntil = 0;
  private renewAt = 0;
  private timerAt = Infinity;
  private timer: NodeJS.Timeout | undefined;
  private readonly stepSoon = oncePerTurn(() => void this.step());

  constructor(
    private readonly store: Store,
    private readonly rules: Rules,
    private readonly leaseMs: number,
    private readonly polls: Polls,
    private readonly tally: Tally,
    private readonly log: Log,
  ) {
    store.onChange(() => this.notice());
  }

  start(): void {
    this.phase = 'running';
    this.kick();
  }

  /** Gives deliveries `graceMs` to end, then returns their messages, and tries for `flushMs` more to store that. */
  async stop(graceMs: number, flushMs: number): Promise<void> {
    const waitFor = async (isDone: () => boolean, limitMs: number): Promise<void> => {
      for (const end = performance.now() + limitMs; !isDone() && performance.now() < end;) await sleep(STOP_CHECK_MS);
    };
    this.phase = 'stopping';
    await waitFor(() => this.held.size === 0, graceMs);
    for (const lease of this.held) this.outlet.settle({ lease, done: 0 });
    await waitFor(() => !this.isStepping && this.settlements.length + this.requests.length === 0, flushMs);
    this.phase = 'stopped';
    clearTimeout(this.timer);
  }

  /** Resolves with the number of messages that each acknowledged, or `STALE`. */
  settle(settlements: Settlement[]): Promise<number[]> {
    return new Promise((resolve, reject) => {
      this.requests.push({ settlements, resolve, reject });
      this.wake();
    });
  }

  /** Steps, and lets waiting polls look again. */
  wake(): void {
    this.changes++;
    this.kick();
  }

  kick(): void {
    this.isWanted = true;
    if (!this.isStepping) this.stepSoon();
  }

  private notice(): void {
    const now = performance.now();
    if (now < this.pacedUntil) this.wakeAt(Math.min(this.pacedUntil, now + LAZY_MS));
    else if (this.hasRoom()) this.wake();
    else this.wakeAt(now + LAZY_MS);
  }

  private hasRoom(): boolean {
    return this.polls.size > 0 || this.couriers.some((it) => it.want());
  }

  private wakeAt(time: number): void {
    if (time >= this.timerAt) return;
    const delayMs = time - performance.now();
    if (delayMs <= 0) return this.wake();
    clearTimeout(this.timer);
    this.timerAt = time;
    this.timer = setTimeout(() => {
      this.timerAt = Infinity;
      this.wake();
    }, Math.ceil(delayMs));
  }

  private readonly outlet: Outlet = {
    depart: ({ queue, turn, queueTurn, messages }, at, slackMs = TIMING.catchUpMs) => {
      if (turn + queueTurn === 0) return;
      this.departures.push({ queue, turn, queueTurn, messages: messages.length, at, slackMs });
      // Other instances must learn of it before their next turn, however long its answer takes.
      this.wakeAt(at + TIMING.catchUpMs);
    },
    settle: (settlement) => {
      if (!this.held.delete(settlement.lease)) return;
      this.settlements.push(settlement);
      this.wake();
    },
  };

  private async step(): Promise<void> {
    if (this.isStepping || this.phase === 'new' || this.phase === 'stopped') return;
    this.isStepping = true;
    await this.store.whenFree?.();
    this.isWanted = false;
    await this.exchange();
    this.isStepping = false;
    if (this.isWanted) void this.step();
  }

  private async exchange(): Promise<void> {
    const [own, requests, departures] = [this.settlements, this.requests, this.departures];
    [this.settlements, this.requests, this.departures] = [[], [], []];
    const settlements = [...requests.flatMap((it) => it.settlements), ...own, ...this.renewals()];
    const polls = this.polls.enter(this);
    const couriers = this.phase === 'running' ? this.couriers.filter((it) => it.want()) : [];
    const wants = [...polls.map((it) => it.want), ...couriers.map((it) => it.want()!)];

    const askedAt = performance.now();
    let step: Step;
    try {
      step = await this.store.dispatch(settlements, wants, departures);
    } catch (error) {
      if (!this.failure) this.log.error('cannot deliver while the store fails', { error });
      this.failure = messageOf(error);
      this.settlements = own.concat(this.settlements);
      this.departures = departures.concat(this.departures);
      this.renewAt = 0;
      for (const request of requests) request.reject(error);
      for (const poll of polls) this.polls.leave(poll, []);
      return this.wakeAt(performance.now() + RETRY_MS);
    }
    if (this.failure) this.log.info('delivering again');
    this.failure = undefined;

    step.settled.forEach((done, index) => done !== STALE && this.tally.count(done, settlements[index]!.failure));
    for (const request of requests) request.resolve(step.settled.splice(0, request.settlements.length));
    if (step.settled.slice(0, own.length).includes(STALE)) this.log.warn('lease had ended, so a message may repeat');
    // After such a wait another instance may have these leases, and be past their messages.
    if (performance.now() - askedAt > this.leaseMs) step.granted.forEach((leases) => this.release(leases.splice(0)));
    const now = performance.now();
    for (const poll of polls) {
      const leases = step.granted.shift()!;
      if (!this.polls.leave(poll, leases)) this.release(leases);
      else for (const lease of leases) this.outlet.depart(lease, now);
    }
    couriers.forEach((courier, index) => this.hand(courier, step.granted[index]!));
    for (const lease of step.expired) this.expire(lease);

    if (step.isCutShort && this.hasRoom()) this.wake();
    this.pacedUntil = now + step.pacedForMs;
    this.wakeAt(Math.min(now + step.nextInMs, now + MAX_SLEEP_MS, this.held.size > 0 ? this.renewAt : Infinity));
  }

  private renewals(): Settlement[] {
    const now = performance.now();
    if (this.held.size > 0 && now < this.renewAt) return [];
    this.renewAt = now + this.leaseMs / 3;
    return [...this.held].map((lease) => ({ lease, done: 0, extend: true }));
  }

  private hand(courier: Courier, leases: Lease[]): void {
    if (this.phase !== 'running') return this.release(leases);
    for (const { id } of leases) this.held.add(id);
    if (leases.length > 0) courier.carry(leases, this.outlet);
  }

  private release(leases: Lease[]): void {
    for (const { id } of leases) this.settlements.push({ lease: id, done: 0 });
    if (leases.length > 0) this.wake();
  }

  /** A message that a worker dies of must run out of attempts. An instance's death is no fault of the message. */
  private expire(lease: Lease): void {
    const { id, queue, messages } = lease;
    const first = messages[0]!;
    this.tally.expired++;
    if (ruleOf(this.rules, queue).lane !== 'pull') {
      this.log.warn('lease expired, so its messages return', { queue, messages: messages.length });
      return this.release([lease]);
    }
    const reason = 'the lease expired';
    // Any message of a run may be the cause. The first now goes alone, and only then can it be given up on.
    const failure: Failure =
      messages.length > 1
        ? { then: 'retry', delayMs: 0, attempts: 1, holds: 0, reason }
        : { ...this.tally.judge({ kind: 'failed', reason }, first, { queue, id: first.id }), delayMs: 0 };
    this.settlements.push({ lease: id, done: 0, failure });
    this.wake();
  }
}
