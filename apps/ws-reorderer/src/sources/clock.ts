/** It is read many times as often as this. A longer silence means that the process was frozen. */
const LONGEST_STEP_MS = 250;

/** Monotonic time without the spells in which nothing was read, since a missing message has no chance to come then. */
export class Clock {
  stopped = false;

  private realMs = performance.now();
  private ownMs = 0;

  nowMs(realMs = performance.now()): number {
    if (!this.stopped) this.ownMs += Math.min(realMs - this.realMs, LONGEST_STEP_MS);
    this.realMs = realMs;
    return this.ownMs;
  }
}
