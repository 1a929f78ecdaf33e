import type { Lane, Rules } from '../policy/rules';
import { TIMING, type Departure, type Schedule } from '../policy/schedule';
import type { Message, NewMessage } from './record';

/** What every step of a store goes by. */
export interface Terms {
  /** The time between deliveries across all queues, or 0. */
  intervalMs: number;
  rules: Rules;
  leaseMs: number;
  maxBacklog: number;
  idempotencyMs: number;
}

/** Both stores take these from here. */
export const TUNING = {
  ...TIMING,
  /** What one want gets in a step. The message that crosses the line still goes. */
  claimMessages: 2048,
  claimBytes: 4 * 1024 * 1024,
  /** Queues that are scheduled, and idempotency keys that are forgotten, in a step. */
  chores: 2000,
  expiries: 32,
};

/** `full`, or for each message that repeats an idempotency key, by its index, the id that the key was first given. */
export type Appended = 'full' | ReadonlyMap<number, string>;

/** Room that a printer, a webhook sender or a poll has for messages. */
export interface Want {
  lane: Lane;
  /** Only these queues of the lane. */
  queues?: string[];
  leases: number;
  /** The most messages in a lease. One that has failed before goes alone. */
  run: number;
}

/** A run of a queue's first messages, out of the queue until it is settled or expires. */
export interface Lease {
  id: string;
  queue: string;
  messages: Message[];
  /** Those of its first message, in the shared schedule and in its queue's. 0 where there is no pace. */
  turn: number;
  queueTurn: number;
}

/** `at` is by `performance.now()`. */
export type LeaseDeparture = Departure & Pick<Lease, 'queue' | 'turn' | 'queueTurn'>;

export interface Failure {
  then: 'retry' | 'pause' | 'dead-letter';
  /** How long the queue waits. */
  delayMs: number;
  /** The message's new counts. */
  attempts: number;
  holds: number;
  status?: number;
  reason: string;
}

/** Ends a lease: `done` messages were delivered, the next may have failed, and the rest return to the queue's head. */
export interface Settlement {
  lease: string;
  done: number;
  failure?: Failure;
  /** Renews the lease instead. */
  extend?: boolean;
}

export interface Step {
  /** For each settlement, how many messages it acknowledged, or `STALE`. */
  settled: number[];
  /** For each want. */
  granted: Lease[][];
  /** Leases that ran out. They are the caller's now, under new ids, for it to settle. */
  expired: Lease[];
  /** A limit of the step, and not of a pace or a want, left messages behind. */
  isCutShort: boolean;
  /** When time alone gives another step something to do. */
  nextInMs: number;
  /** Until then the shared pace lets nothing through. */
  pacedForMs: number;
}

export const STALE = -1;

/** What is set on one queue, over its rule. */
export interface QueueSettings {
  intervalMs?: number;
  concurrency?: number;
  paused?: boolean;
}

/** `null` goes back to the rule. */
export type QueueChange = { [Key in keyof QueueSettings]: QueueSettings[Key] | null };

/** Times are milliseconds on the store's clock, which follows the wall clock but never goes back. */
export interface QueueState extends QueueSettings, Schedule {
  leases: number;
  /** Messages in those leases, and when the first of the newest lease arrived. */
  leased: number;
  leasedArrivedAt?: number;
  /** The end of a backoff or a Retry-After. */
  notBefore: number;
  /** Leased messages up to this place in the arrival order were purged, and do not return. */
  purgedTo?: number;
  lastFailure?: string;
}

export interface QueueView {
  name: string;
  state: QueueState;
  waiting: number;
  /** Of the first waiting message. */
  arrivedAt?: number;
  /** How many messages, in any queue, arrived after its last. */
  arrivalsSince: number;
  now: number;
}

export interface DeadLetter {
  /** Grows with each dead letter. */
  position: number;
  id: string;
  queue: string;
  bytes: number;
  diedAt: number;
  status?: number;
  reason: string;
}

export interface Totals {
  /** Waiting, leased and dead. */
  backlog: number;
  leased: number;
  deadLetters: number;
  queues: number;
}

/** Each method is one atomic step, which is on disk when it resolves. One that rejects happened at most once. */
export interface Store {
  /** A sentence, while it cannot be used. */
  readonly whyAway: string | undefined;
  /** A sentence, when it may lose what it has confirmed. */
  readonly warning: string | undefined;

  /** Stores each batch, all or none. Call it once at a time. */
  append(batches: NewMessage[][]): Promise<Appended[]>;
  /** Settles, then leases the oldest messages that may go now. Call it once at a time. */
  dispatch(settlements: Settlement[], wants: Want[], departures?: LeaseDeparture[]): Promise<Step>;
  /** Of a store that does one thing at a time. A step that is put together only then takes what came meanwhile. */
  whenFree?(): Promise<void>;
  /** Called when something other than this store's own `dispatch` may have made a message deliverable. */
  onChange(listener: () => void): void;

  /** Resuming also ends a backoff. */
  configure(queue: string, change: QueueChange): Promise<void>;
  /** Returns how many waiting messages it removed. */
  purge(queue: string): Promise<number>;
  /** Deletes dead letters or, with `replay`, moves them to the end of their queues. Returns how many there were. */
  removeDeadLetters(positions: number[], replay: boolean): Promise<number>;

  totals(): Promise<Totals>;
  /** Those with messages or settings, in the order of their names' bytes. */
  queues(after: string, limit: number): Promise<QueueView[]>;
  /** With its first waiting messages. */
  queue(name: string, look: number): Promise<QueueView & { messages: Message[] }>;
  deadLetters(after: number, limit: number): Promise<DeadLetter[]>;
  deadMessages(positions: number[]): Promise<(Message | undefined)[]>;
}
