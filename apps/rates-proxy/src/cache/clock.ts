/** The time of one process. It has no epoch: `Ledger` relates it to the clock of the store. */
export interface Clock {
  now(): number;
  /** Returns what cancels it. */
  after(delayMs: number, action: () => void): () => void;
}

const JUMP_MS = 50;

/** Never runs backwards, and counts the time for which the machine was suspended, which the monotonic clock does not. */
export class SystemClock implements Clock {
  private wallLeadMs = Date.now() - performance.now();
  private sleptMs = 0;

  now(): number {
    const steadyMs = performance.now();
    const jumpMs = Date.now() - steadyMs - this.wallLeadMs;
    if (jumpMs > JUMP_MS || jumpMs < -JUMP_MS) {
      // A pause between the two readings looks like a jump too, but is gone at a second look.
      const confirmedMs = Date.now() - performance.now() - this.wallLeadMs;
      this.wallLeadMs += confirmedMs;
      this.sleptMs += Math.max(0, confirmedMs);
    }
    return steadyMs + this.sleptMs;
  }

  after(delayMs: number, action: () => void): () => void {
    const timer = setTimeout(action, delayMs);
    return () => clearTimeout(timer);
  }
}
