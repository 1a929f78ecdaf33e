/** Of a longer time between two readings only this much counts: the process was frozen, or the source cut off. */
export const LONGEST_STEP_MS = 250;

/** Monotonic time without the spells in which nothing was read, since a missing message has no chance to come then. */
export class Clock {
  stopped = false;
  /** At the last reading. */
  lastMs = 0;

  private realMs = performance.now();

  read(realMs = performance.now()): number {
    if (!this.stopped) this.lastMs += Math.min(realMs - this.realMs, LONGEST_STEP_MS);
    this.realMs = realMs;
    return this.lastMs;
  }

  /** Counts nothing of the time since the last reading. */
  skip(): void {
    this.realMs = performance.now();
  }
}
