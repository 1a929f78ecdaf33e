import type { Outlet, Rules } from './message';

const SETTLES_OF_PATIENCE = 60;
/** A held message's objects, and the room that the garbage collector keeps beside them. */
const HELD_OVERHEAD_BYTES = 512;

/** What the streams of all keys share. */
export class Feed {
  heldCount = 0;
  heldBytes = 0;
  /** How many forwarded messages each stream remembers. */
  historyLength = 0;
  /** No stream begins before this, since the feed has shown disorder too deep for `--settle`. */
  unsettledUntilMs = -Infinity;
  /** Whether two sources have been seen to word one message differently. */
  sourcesDiffer = false;
  /** The keys whose numbering can no longer be followed. */
  readonly lost = new Set<string>();
  /** The bound on waits that must end even when gaps are waited for for ever. */
  readonly patienceMs: number;

  constructor(
    readonly rules: Rules,
    readonly outlet: Outlet,
  ) {
    const { settleMs, gapTimeoutMs } = rules;
    this.patienceMs = gapTimeoutMs === Infinity ? SETTLES_OF_PATIENCE * settleMs : Math.max(settleMs, gapTimeoutMs);
  }

  /** Counts a message into memory (1) or out of it (-1). */
  weigh(data: Buffer, sign: 1 | -1): void {
    this.heldCount += sign;
    // Twice, since it is copied on release, some time before the collector frees the original.
    this.heldBytes += sign * (2 * data.length + HELD_OVERHEAD_BYTES);
  }
}
