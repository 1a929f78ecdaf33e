import type { Feed } from './feed';
import { detach, type Message, type Reason } from './message';

const SOME = 3;
const MANY = 16;

/**
 * The messages of one stream that have no place in it and are no copies. One alone means little. A run of them
 * while the stream stands still means that its numbering is lost.
 */
export class Strays {
  /** How many have differed from what an earlier connection sent under their number. */
  mismatches = 0;

  /** Kept for a while, since a restart or a fall of the numbers may yet give them a place. */
  private kept: { message: Message; reason: Reason; untilMs: number }[] = [];
  private run = 0;
  /** Those of the run that point to a restart. */
  private suspicious = 0;
  private runSinceMs = 0;
  private lostForGood = false;

  constructor(
    private readonly feed: Feed,
    private readonly key: string,
  ) {}

  get dueMs(): number {
    const judgedMs =
      this.suspicious >= SOME && !this.lostForGood ? this.runSinceMs + this.feed.rules.settleMs : Infinity;
    return Math.min(judgedMs, this.kept[0]?.untilMs ?? Infinity);
  }

  get any(): boolean {
    return this.run > 0 || this.kept.length > 0;
  }

  keep(message: Message, reason: Reason, forMs: number): void {
    detach(message);
    this.feed.weigh(message.data, 1);
    this.kept.push({ message, reason, untilMs: message.arrival.atMs + forMs });
  }

  setAside(message: Message, reason: Reason): void {
    const { atMs } = message.arrival;
    this.feed.outlet.setAside(message, reason);
    if (this.run++ === 0) this.runSinceMs = atMs;
    const isSuspicious = reason === 'conflict' || reason === 'possible-restart';
    if (isSuspicious && ++this.suspicious >= MANY) this.lostForGood = true;
    if (this.lostForGood || (this.run >= SOME && atMs - this.runSinceMs > this.feed.patienceMs)) {
      this.feed.lost.add(this.key);
    }
  }

  takeKept(): Message[] {
    this.mismatches = 0;
    return this.take(Infinity).map(({ message }) => message);
  }

  /** Sets aside what has been kept long enough. `replaying` says that the source has proved to repeat itself. */
  review(nowMs: number, replaying: boolean): void {
    for (const { message, reason } of this.take(nowMs)) {
      this.setAside(message, replaying && reason === 'possible-restart' ? 'late' : reason);
    }
    if (this.kept.length === 0) this.mismatches = 0;
    if (nowMs < this.dueMs || this.suspicious < SOME) return;
    this.lostForGood = true;
    this.feed.lost.add(this.key);
  }

  /** The stream has moved on. That alone proves nothing once it is lost: a new numbering catches up with the old. */
  endRun(proved: boolean): void {
    if (this.run === 0 && !proved) return;
    this.run = this.suspicious = 0;
    if (proved) this.lostForGood = false;
    if (!this.lostForGood) this.feed.lost.delete(this.key);
  }

  private take(nowMs: number): Strays['kept'] {
    const staying = this.kept.findIndex(({ untilMs }) => untilMs > nowMs);
    const taken = this.kept.splice(0, staying < 0 ? this.kept.length : staying);
    for (const { message } of taken) this.feed.weigh(message.data, -1);
    return taken;
  }
}
