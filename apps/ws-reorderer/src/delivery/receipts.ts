/** A receipt is asked for after this much at the latest, which bounds what a new connection repeats. */
const RECEIPT_BYTES = 48 * 1024;
/** A server meets them all at once after a stall, and at 60 a `ws` server hangs up. */
const MAX_OWED = 40;
const RATE_WINDOW_MS = 1000;

/**
 * When one connection asks for a receipt. A server that is slow with each message must reach the next ping well before
 * it is taken for dead, so a receipt covers no more entries than it has lately confirmed in a second.
 */
export class Receipts {
  /** The index up to which each asks, oldest first. */
  private owed: number[] = [];
  private unaskedBytes = 0;
  private recentEntries = 1;
  private confirmedAtMs = performance.now();

  constructor(private confirmed: number) {}

  get askedUpTo(): number {
    return this.owed.at(-1) ?? this.confirmed;
  }

  /** No more may be written before the next receipt is asked for. */
  get limit(): number {
    return this.askedUpTo + Math.ceil(this.recentEntries);
  }

  get areOwed(): boolean {
    return this.owed.length > 0;
  }

  get hasRoom(): boolean {
    return this.owed.length < MAX_OWED;
  }

  /** Returns whether a receipt is due. */
  wrote(upTo: number, bytes: number): boolean {
    return (this.unaskedBytes += bytes) >= RECEIPT_BYTES || upTo >= this.limit;
  }

  asked(upTo: number): void {
    this.unaskedBytes = 0;
    if (upTo > this.askedUpTo) this.owed.push(upTo);
  }

  received(upTo: number): void {
    if (upTo <= this.confirmed) return;
    const nowMs = performance.now();
    const faded = this.recentEntries * Math.exp((this.confirmedAtMs - nowMs) / RATE_WINDOW_MS);
    this.recentEntries = faded + upTo - this.confirmed;
    [this.confirmed, this.confirmedAtMs] = [upTo, nowMs];
    this.owed = this.owed.filter((index) => index > upTo);
  }
}
