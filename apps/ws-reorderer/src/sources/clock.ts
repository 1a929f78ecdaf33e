/** Monotonic time without the pauses in reading, during which a missing message has no chance to come. */
export class Clock {
  private stoppedAtMs: number | undefined;
  private lostMs = 0;

  get stopped(): boolean {
    return this.stoppedAtMs !== undefined;
  }

  nowMs(): number {
    return this.at(performance.now());
  }

  at(realMs: number): number {
    return (this.stoppedAtMs ?? realMs) - this.lostMs;
  }

  stop(): void {
    this.stoppedAtMs ??= performance.now();
  }

  start(): void {
    if (this.stoppedAtMs !== undefined) this.lostMs += performance.now() - this.stoppedAtMs;
    this.stoppedAtMs = undefined;
  }
}
