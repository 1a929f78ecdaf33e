import type { Log } from '@evenkeel/logging';

export const STALL_MS = 5000;

/** Says once that something has stalled, and once that it moves again. */
export class StallWatch {
  private isStalled = false;

  constructor(
    private readonly part: string,
    private readonly log: Log,
  ) {}

  /** `busySince` is 0 while it is idle. */
  check(busySince: number, now: number): void {
    const isStalled = busySince > 0 && now - busySince > STALL_MS;
    if (isStalled && !this.isStalled) this.log.error('stalled', { part: this.part, forMs: now - busySince });
    if (!isStalled && this.isStalled) this.log.info('moving again', { part: this.part });
    this.isStalled = isStalled;
  }
}
