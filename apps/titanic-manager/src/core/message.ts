import type { Lane } from './lane';
import type { Lease } from './worker';

/**
 * - `waiting`: in the store only. `held`: also in a manager's memory, next in line. `leased`: with a worker.
 * - `delayed`: backing off after a failure.
 * - `dead` and `unheard`: set aside until somebody replays or deletes it.
 * - `replied`: its body is now the reply. `done`: kept only so that a repeat is known. `removed`: has no row.
 */
export type State = 'waiting' | 'held' | 'leased' | 'delayed' | SetAside | Finished;
export type SetAside = 'dead' | 'unheard';
export type Finished = 'replied' | 'done' | 'removed';

export const isFinished = (state?: State): boolean => state === 'replied' || state === 'done' || state === 'removed';

export const NO_BYTES: Buffer = Buffer.alloc(0);

/** A request's id stands alone. DigitalPy's work has a digest of its bytes here, and a published frame has none. */
export const REQUEST_DIGEST = 0;

export class Message {
  /** Its place in the store, and so in line. A plain Majordomo request is not stored, and has a negative one. */
  seq = 0;
  /** What orders it in its lane: its `seq`, or for a plain request that of the message which it came after. */
  rank = 0;
  state: State = 'waiting';
  /** What the store has, or `undefined` before the first commit and for a repeat. */
  storedState: State | undefined = undefined;
  /** The attempts that it has used up. */
  failures = 0;
  /** How often it was handed out, including the times that used up no attempt. */
  deliveries = 0;
  /** When its state ends, in epoch ms. For a dead letter, when it died. */
  dueAt = 0;
  reason: string | null = null;
  keepsReply = false;
  lease: Lease | undefined = undefined;
  /** Its next change may be stored only together with the result that caused it. */
  awaitsResult = false;

  constructor(
    readonly lane: Lane,
    readonly id: string | null,
    readonly digest: number | null,
    public body: Buffer,
    readonly createdAt: number,
  ) {}

  get timesSent(): number {
    return this.deliveries - (this.lease?.isSent === false ? 1 : 0);
  }

  get isFinished(): boolean {
    return isFinished(this.state);
  }
}
