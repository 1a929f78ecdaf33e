import { onCleanUp } from '@evenkeel/testing';
import type { Rig } from '../rig';

/** The lateness that the service makes up. */
const CATCH_UP_MS = 20;
const BEAT_MS = 4;
/** Times are rounded to whole milliseconds on their way to the store. */
const ROUNDING_MS = 2;
/** The step whose deliveries are going out, and the one that is leasing. */
const STEPS_UNDER_WAY = 2;

export interface Paces {
  perSecond: number;
  /** Of the queues that are posted to a webhook. */
  queuePerSecond: number;
  instances: number;
}

/**
 * Checks every stretch of time against the paces. This process can itself be late, so a delivery counts as made at
 * some time between the last read that did not find it and now.
 */
export class PaceWatch {
  private beats = [0, 0];
  private readonly nextSlots = new Map<string, number>();

  constructor(
    private readonly rig: Rig,
    private readonly paces: Paces,
  ) {
    const timer = setInterval(() => (this.beats = [this.beats[1]!, performance.now()]), BEAT_MS);
    onCleanUp(() => clearInterval(timer));
  }

  /** An instance that was held up makes the deliveries that it had leased already, on top of the shared pace. */
  countInAll(): void {
    const intervalMs = 1000 / this.paces.perSecond;
    const leasedMs = this.paces.instances * STEPS_UNDER_WAY * (CATCH_UP_MS + intervalMs);
    this.count('all queues', intervalMs, CATCH_UP_MS + leasedMs);
  }

  countIn(queue: string): void {
    this.count(queue, 1000 / this.paces.queuePerSecond, CATCH_UP_MS);
  }

  private count(name: string, intervalMs: number, allowedMs: number): void {
    const slot = Math.max(this.nextSlots.get(name) ?? 0, this.beats[0]!);
    const earlyMs = slot - performance.now();
    if (earlyMs > allowedMs + ROUNDING_MS) {
      this.rig.violation('pace', `a delivery of ${name} came ${Math.round(earlyMs)} ms before its turn`);
    }
    this.nextSlots.set(name, slot + intervalMs);
  }
}
