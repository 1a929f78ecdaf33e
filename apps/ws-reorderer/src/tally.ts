import { createHistogram } from 'node:perf_hooks';

interface Delays {
  min: number;
  p50: number;
  p99: number;
  max: number;
}

/** What has become of the messages. Those that are in none of these counts are buffered. */
export class Tally {
  received = 0;
  forwarded = 0;
  duplicates = 0;
  ignored = 0;

  private firstReceivedMs = Infinity;
  private lastForwardedMs = 0;
  private readonly delayMicros = createHistogram();

  countReceived(receivedMs: number): void {
    if (this.received++ === 0) this.firstReceivedMs = receivedMs;
  }

  countForwarded(receivedMs: number, nowMs: number): void {
    this.lastForwardedMs = nowMs;
    this.forwarded++;
    this.delayMicros.record(Math.max(1, Math.round((nowMs - receivedMs) * 1000)));
  }

  /** From the first message that was received to the last that was forwarded. */
  get totalMs(): number {
    return Math.max(0, Math.round(this.lastForwardedMs - this.firstReceivedMs));
  }

  /** Since the start. */
  get delayMs(): Delays {
    const micros = this.delayMicros;
    if (micros.count === 0) return { min: 0, p50: 0, p99: 0, max: 0 };
    const [p50, p99] = [micros.percentile(50) / 1000, micros.percentile(99) / 1000];
    return { min: micros.min / 1000, p50, p99, max: micros.max / 1000 };
  }
}
