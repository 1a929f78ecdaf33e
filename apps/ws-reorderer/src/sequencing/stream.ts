import type { Feed } from './feed';
import { isBlindJump, sift, type Progress } from './gaps';
import { Held, precedes } from './held';
import { detach, NO_PREVIOUS, type Epoch, type Message } from './message';
import { Numbering } from './numbering';
import { distance, plus, type Sequence } from './sequence';
import { firstOf, Settling, usualStride } from './settling';

const REVIEW_MS = 500;
/** A review looks at all that is held, so the more that is, the longer until the next. */
const REVIEWED_PER_MS = 1000;

/** Puts the messages of one key in order. */
export class Stream {
  /** Whether the sequencer has it among those to review. */
  isListed = false;
  seenMs = 0;
  readonly numbering: Numbering;
  advances = 0;
  advancedMs = -Infinity;
  stride = 0;
  /** The position at which it began by itself or, while it settles, would begin. */
  origin: Sequence | undefined;

  /** Made when needed and dropped when empty, since most keys hold nothing most of the time. */
  private held: Held | undefined;
  private settling: Settling | undefined;
  private reviewMs = Infinity;
  /** By `--start` or a snapshot. Such a position may lie inside a message. */
  private isPositionGiven = true;
  private leadingSource = -1;

  constructor(
    private readonly feed: Feed,
    epoch: Epoch,
    /** The last number that is dealt with. */
    public position?: Sequence,
  ) {
    this.numbering = new Numbering(feed, epoch);
  }

  /** When `review` next has something to do. */
  get dueMs(): number {
    return Math.min(this.reviewMs, this.numbering.strays?.dueMs ?? Infinity);
  }

  accept(message: Message): void {
    const { line, atMs } = message.arrival;
    this.seenMs = atMs;
    this.numbering.meet(line);
    if (this.numbering.isCopyFromLastEpoch(message)) return this.feed.outlet.duplicate(message);
    if (message.snapshot) return this.acceptSnapshot(message);
    if (this.position !== undefined && this.isBehind(message)) return this.judge(message);
    if (!this.isNext(message)) return this.hold(message);

    this.advances++;
    this.advancedMs = atMs;
    this.forward(message);
    this.release();
    if (this.held?.size !== 0) return;
    this.held = undefined;
    this.reviewMs = Infinity;
  }

  /** Does what time has made due. */
  review(nowMs: number): void {
    this.numbering.review(nowMs);
    if (this.settling && nowMs >= this.settling.endsMs) this.begin();
    if (this.held && this.position !== undefined) this.closeGaps(this.held, nowMs);
    if (this.held?.size === 0) this.held = undefined;

    this.reviewMs = this.settling?.endsMs ?? Infinity;
    if (!this.held) return;
    for (const message of this.held.values()) {
      this.awaitReview(message, nowMs);
      if (nowMs - message.arrival.atMs >= REVIEW_MS) detach(message);
    }
    this.reviewMs = Math.max(this.reviewMs, nowMs + Math.floor(this.held.size / REVIEWED_PER_MS));
  }

  /** Ends its waits early, in order, until `enough`. It leaves gaps open unless `maySkip`. */
  giveWay(enough: () => boolean, maySkip: boolean): void {
    if (this.settling) this.begin();
    this.release();
    while (maySkip && this.held?.size && !enough()) this.skip(this.held);
    if (!enough()) this.numbering.review(Infinity);
  }

  abandon(): void {
    while (this.held?.size) this.feed.outlet.setAside(this.held.pop(), 'undelivered');
  }

  /** Begins anew, as at the start. What came on lines from `serial` on belongs to the new numbering. */
  restart(serial: number): void {
    const carried = [
      ...(this.numbering.strays?.takeKept() ?? []),
      ...(this.held?.remove(({ arrival }) => arrival.line.serial >= serial) ?? []),
    ];
    this.giveWay(() => false, true);
    this.numbering.openEpoch(serial === Infinity ? 0 : serial);
    this.position = this.origin = undefined;
    this.numbering.endTrial();
    this.feed.outlet.restart(this.numbering.epoch);
    for (const message of carried) this.hold(message);
  }

  private isNext({ previous }: Message): boolean {
    return this.position !== undefined && previous <= this.position && this.feed.rules.order !== 'sparse';
  }

  private isBehind(message: Message): boolean {
    const position = this.position!;
    if (message.sequence > position) {
      return message.previous < position && this.feed.rules.order === 'linked' && !this.isPositionGiven;
    }
    // Only a keep-alive or a fall leads from the position, or from past it, to a number that is no higher.
    return message.previous < position || this.numbering.isCopy(message);
  }

  private forward(message: Message): void {
    const fell = message.sequence < this.position! || message.sequence < message.previous;
    const after = fell || message.snapshot ? undefined : this.position;
    // What follows a snapshot is needed again, but copies from before a fall are not.
    if (fell) this.numbering.openEpoch(message.snapshot ? 0 : Infinity);
    if (!message.snapshot) this.stride = Math.max(this.stride, distance(message.previous, message.sequence) - 1);
    this.position = message.sequence;
    this.isPositionGiven = message.snapshot && message.previous !== NO_PREVIOUS;
    this.leadingSource = message.arrival.line.source;
    this.numbering.remember(message);
    this.feed.outlet.forward(message, this.numbering.epoch, after);

    const { strays } = this.numbering;
    if (!strays) return;
    strays.endRun(message.snapshot);
    if (fell || message.snapshot) for (const overtaker of strays.takeKept()) this.hold(overtaker);
  }

  private hold(message: Message): void {
    const first = (this.held ??= new Held(this.feed)).add(message);
    if (first?.checksum === message.checksum) return this.feed.outlet.duplicate(message);
    if (first) {
      if (this.numbering.judgeRival(message, first.arrival.line)) this.restart(message.arrival.line.serial);
      return;
    }

    message.advances = this.advances;
    if (this.position === undefined) {
      (this.settling ??= new Settling(this.feed, message)).note(message);
      this.origin = this.held.peek()!.previous;
    }
    this.awaitReview(message, message.arrival.atMs);
  }

  private awaitReview({ arrival }: Message, nowMs: number): void {
    const { order, settleMs, gapTimeoutMs } = this.feed.rules;
    const waitMs = order === 'sparse' || this.settling ? settleMs : gapTimeoutMs;
    const overdueMs = arrival.atMs + waitMs;
    this.reviewMs = Math.min(this.reviewMs, nowMs + REVIEW_MS, overdueMs > nowMs ? overdueMs : nowMs + waitMs / 4);
  }

  private release(): void {
    for (let next = this.held?.peek(); next && this.position !== undefined; next = this.held!.peek()) {
      if (this.isBehind(next)) this.judge(this.held!.pop());
      else if (this.isNext(next)) this.forward(this.held!.pop());
      else return;
    }
  }

  private begin(): void {
    this.settling = undefined;
    if (!this.held?.size) return;
    this.position = this.origin = firstOf(this.held.values()).previous;
    this.isPositionGiven = false;
    if (this.feed.rules.order === 'sparse') this.stride = usualStride(this.held.values());
    this.release();
  }

  private closeGaps(held: Held, nowMs: number): void {
    const { rogues, last } = sift(this as Progress, held, this.feed.rules, nowMs);
    for (const rogue of rogues) this.numbering.stray(rogue, 'rogue');
    while (last && held.size > 0 && !this.settling && !precedes(last, held.peek()!)) this.skip(held);
  }

  /** Gives up on the hole before the lowest held message. */
  private skip(held: Held): void {
    if (this.settling) return this.begin();
    const { rules, outlet } = this.feed;
    const [next, position] = [held.peek()!, this.position!];
    if (isBlindJump(next, this as Progress, held, rules)) return this.numbering.stray(held.pop(), 'rogue');

    this.numbering.skippedTo = next.previous;
    if (rules.order === 'sparse') {
      this.advances++;
      this.stride = Math.max(this.stride, distance(position, next.previous));
      return this.forward(held.pop());
    }
    outlet.gap(this.numbering.epoch, plus(position, 1), next.previous);
    this.forward(held.pop());
    this.release();
  }

  private acceptSnapshot(snapshot: Message): void {
    const { outlet, patienceMs } = this.feed;
    const { line, atMs } = snapshot.arrival;
    if (this.numbering.isCopy(snapshot)) return outlet.duplicate(snapshot);
    const anotherLeads = line.source !== this.leadingSource && atMs - this.advancedMs < patienceMs;
    if (anotherLeads && snapshot.sequence < this.position!) return outlet.setAside(snapshot, 'superseded');

    // When the numbers begin again lower, what earlier connections left behind would pass for messages far ahead.
    const rewinds = snapshot.sequence < this.position!;
    this.settling = undefined;
    this.numbering.endTrial();
    this.advancedMs = atMs;
    this.forward(snapshot);
    const isCovered = (it: Message): boolean =>
      (this.isPositionGiven && it.sequence <= snapshot.sequence && it.previous < snapshot.sequence) ||
      (rewinds && it.arrival.line.serial < line.serial);
    for (const covered of this.held?.remove(isCovered) ?? []) outlet.setAside(covered, 'superseded');
    this.release();
  }

  private judge(message: Message): void {
    if (this.numbering.judge(message, this.position!)) this.restart(message.arrival.line.serial);
  }
}
