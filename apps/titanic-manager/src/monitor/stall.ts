import type { Log } from '@evenkeel/logging';

const STALL_MS = 5000;

/** `busySince` is 0 while it is idle. */
export const hasStalled = (busySince: number, now: number): boolean => busySince > 0 && now - busySince > STALL_MS;

/** Says once that something has stalled, and once that it moves again. */
export class StallWatch {
  private isStalled = false;

  constructor(
    private readonly part: string,
    private readonly log: Log,
  ) {}

  check(busySince: number, now: number): void {
    const isStalled = hasStalled(busySince, now);
    if (isStalled && !this.isStalled) this.log.error('stalled', { part: this.part, forMs: now - busySince });
    if (!isStalled && this.isStalled) this.log.info('moving again', { part: this.part });
    this.isStalled = isStalled;
  }
}
