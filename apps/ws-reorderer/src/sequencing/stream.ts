import type { Feed } from './feed';
import { isBlindJump, sift, WITNESSES, type Progress } from './gaps';
import { Held, precedes } from './held';
import { History } from './history';
import { detach, isKeepAlive, NO_PREVIOUS, type Epoch, type Line, type Message, type Reason } from './message';
import { distance, plus, type Sequence } from './sequence';
import { firstOf, Settling, usualStride } from './settling';
import { Strays } from './strays';

const REVIEW_MS = 500;
/** A review looks at all that is held, so the more that is, the longer until the next. */
const REVIEWED_PER_MS = 1000;

/** Puts the messages of one key in order. */
export class Stream {
  /** When `review` next has something to do. */
  dueMs = Infinity;
  /** Whether the sequencer has it among those to review. */
  isListed = false;
  seenMs = 0;
  history = new History();
  advances = 0;
  advancedMs = -Infinity;
  stride = 0;
  /** The position at which it began by itself or, while it settles, would begin. */
  origin: Sequence | undefined;

  /** Made when needed and dropped when empty, since most keys hold nothing most of the time. */
  private held: Held | undefined;
  private settling: Settling | undefined;
  private strays: Strays | undefined;
  /** The last epoch's history, against which lines older than `untilSerial` are checked. */
  private former: { history: History; untilSerial: number } | undefined;
  private skippedTo: Sequence = -Infinity;
  /** By `--start` or a snapshot. Such a position may lie inside a message. */
  private isPositionGiven = true;
  private leadingSource = -1;
  /** The newest connection, and how many of its messages have agreed with the numbering. */
  private newestSerial = -1;
  private agreed = 0;

  constructor(
    private readonly feed: Feed,
    private epoch: Epoch,
    /** The last number that is dealt with. */
    public position?: Sequence,
  ) {}

  accept(message: Message): void {
    const { line, atMs } = message.arrival;
    this.seenMs = atMs;
    if (line.serial > this.newestSerial) {
      this.agreed = this.newestSerial < 0 ? WITNESSES : 0;
      this.newestSerial = line.serial;
    }
    if (this.former && line.serial < this.former.untilSerial && this.former.history.recall(message) === 'same') {
      return this.feed.outlet.duplicate(message);
    }
    if (message.snapshot) return this.acceptSnapshot(message);
    if (this.position !== undefined && this.isBehind(message)) return this.judge(message);
    if (!this.isNext(message)) return this.hold(message);

    this.advances++;
    this.advancedMs = atMs;
    this.forward(message);
    this.release();
    if (this.held?.size !== 0) return;
    this.held = undefined;
    this.dueMs = this.strays?.dueMs ?? Infinity;
  }

  /** Does what time has made due. */
  review(nowMs: number): void {
    this.strays?.review(nowMs, this.isLineProven);
    if (this.settling && nowMs >= this.settling.endsMs) this.begin();
    if (this.held && this.position !== undefined) this.closeGaps(this.held, nowMs);
    if (this.held?.size === 0) this.held = undefined;

    this.dueMs = Math.min(this.strays?.dueMs ?? Infinity, this.settling?.endsMs ?? Infinity);
    if (!this.held) return;
    for (const message of this.held.values()) {
      this.awaitReview(message, nowMs);
      if (nowMs - message.arrival.atMs >= REVIEW_MS) detach(message);
    }
    this.dueMs = Math.max(this.dueMs, nowMs + Math.floor(this.held.size / REVIEWED_PER_MS));
  }

  /** Ends its waits early, in order, until `enough`. It leaves gaps open unless `maySkip`. */
  giveWay(enough: () => boolean, maySkip: boolean): void {
    if (this.settling) this.begin();
    this.release();
    while (maySkip && this.held?.size && !enough()) this.skip(this.held);
    if (!enough()) this.strays?.review(Infinity, this.isLineProven);
  }

  abandon(): void {
    while (this.held?.size) this.feed.outlet.setAside(this.held.pop(), 'undelivered');
  }

  /** Begins anew, as at the start. What came on lines from `serial` on belongs to the new numbering. */
  restart(serial: number): void {
    const carried = [
      ...(this.strays?.takeKept() ?? []),
      ...(this.held?.remove(({ arrival }) => arrival.line.serial >= serial) ?? []),
    ];
    this.giveWay(() => false, true);
    this.openEpoch(serial === Infinity ? 0 : serial);
    this.position = this.origin = undefined;
    this.agreed = WITNESSES;
    this.feed.outlet.restart(this.epoch);
    for (const message of carried) this.hold(message);
  }

  private get isLineProven(): boolean {
    return this.agreed >= WITNESSES;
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
    return message.previous < position || this.history.recall(message) === 'same';
  }

  private forward(message: Message): void {
    const { line } = message.arrival;
    const fell = message.sequence < this.position! || message.sequence < message.previous;
    const after = fell || message.snapshot ? undefined : this.position;
    // What follows a snapshot is needed again, but copies from before a fall are not.
    if (fell) this.openEpoch(message.snapshot ? 0 : Infinity);
    if (!message.snapshot) this.stride = Math.max(this.stride, distance(message.previous, message.sequence) - 1);
    this.position = message.sequence;
    this.isPositionGiven = message.snapshot && message.previous !== NO_PREVIOUS;
    this.leadingSource = line.source;
    if (line.serial === this.newestSerial) this.agreed++;
    this.history.add(message, this.feed.historyLength);
    this.feed.outlet.forward(message, this.epoch, after);

    if (!this.strays) return;
    this.strays.endRun(message.snapshot);
    if (fell || message.snapshot) for (const overtaker of this.strays.takeKept()) this.hold(overtaker);
  }

  private openEpoch(untilSerial: number): void {
    this.former = { history: this.history, untilSerial };
    this.history = new History();
    this.skippedTo = -Infinity;
    this.epoch = { ...this.epoch, number: this.epoch.number + 1 };
    this.strays?.endRun(true);
  }

  private hold(message: Message): void {
    const first = (this.held ??= new Held(this.feed)).add(message);
    if (first?.checksum === message.checksum) return this.feed.outlet.duplicate(message);
    if (first) return this.judgeRival(message, first.arrival.line);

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
    this.dueMs = Math.min(this.dueMs, nowMs + REVIEW_MS, overdueMs > nowMs ? overdueMs : nowMs + waitMs / 4);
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
    for (const rogue of rogues) this.stray(rogue, 'rogue');
    while (last && held.size > 0 && !this.settling && !precedes(last, held.peek()!)) this.skip(held);
  }

  /** Gives up on the hole before the lowest held message. */
  private skip(held: Held): void {
    if (this.settling) return this.begin();
    const { rules, outlet } = this.feed;
    const [next, position] = [held.peek()!, this.position!];
    if (isBlindJump(next, this as Progress, held, rules)) return this.stray(held.pop(), 'rogue');

    this.skippedTo = next.previous;
    if (rules.order === 'sparse') {
      this.advances++;
      this.stride = Math.max(this.stride, distance(position, next.previous));
      return this.forward(held.pop());
    }
    outlet.gap(this.epoch, plus(position, 1), next.previous);
    this.forward(held.pop());
    this.release();
  }

  private acceptSnapshot(snapshot: Message): void {
    const { outlet, patienceMs } = this.feed;
    const { line, atMs } = snapshot.arrival;
    if (this.history.recall(snapshot) === 'same') return outlet.duplicate(snapshot);
    const anotherLeads = line.source !== this.leadingSource && atMs - this.advancedMs < patienceMs;
    if (anotherLeads && snapshot.sequence < this.position!) return outlet.setAside(snapshot, 'superseded');

    // When the numbers begin again lower, what earlier connections left behind would pass for messages far ahead.
    const rewinds = snapshot.sequence < this.position!;
    this.settling = undefined;
    this.agreed = WITNESSES;
    this.advancedMs = atMs;
    this.forward(snapshot);
    const isCovered = (it: Message): boolean =>
      (this.isPositionGiven && it.sequence <= snapshot.sequence && it.previous < snapshot.sequence) ||
      (rewinds && it.arrival.line.serial < line.serial);
    for (const covered of this.held?.remove(isCovered) ?? []) outlet.setAside(covered, 'superseded');
    this.release();
  }

  /** Deals with a message that is behind the position. */
  private judge(message: Message): void {
    const { line } = message.arrival;
    const known = this.history.recall(message);
    const onTrial = line.reconnected && line.serial === this.newestSerial && !this.isLineProven;
    if (known === 'same') {
      if (onTrial && ++this.agreed === WITNESSES) this.strays?.endRun(true);
      return this.feed.outlet.duplicate(message);
    }
    // A feed that resumes at a cursor may begin with the message that the cursor names.
    if (message.sequence === this.position && this.history.isEmpty) return this.feed.outlet.duplicate(message);
    if (isKeepAlive(message)) return this.stray(message, 'late');
    if (typeof known === 'object') return this.judgeRival(message, known);
    if (onTrial) return this.stray(message, known === 'skipped' ? 'late' : 'possible-restart', true);

    const wasForwarded =
      known === 'forgotten' && message.sequence > this.skippedTo && this.feed.rules.order === 'counted';
    if (wasForwarded && !this.strays?.any) this.feed.outlet.duplicate(message);
    else this.stray(message, 'late');
  }

  /** Deals with a message whose number came before, on the line `first`, with other bytes. */
  private judgeRival(message: Message, first: Line): void {
    const { line } = message.arrival;
    const sinceReconnect = line.reconnected && line.serial > first.serial;
    if (line.source !== first.source && (!sinceReconnect || this.feed.sourcesDiffer)) {
      this.feed.sourcesDiffer = true;
      return this.feed.outlet.duplicate(message);
    }
    this.stray(message, 'conflict', sinceReconnect);
    const needed = this.isLineProven ? WITNESSES : 1;
    if (sinceReconnect && ++this.strays!.mismatches >= needed) this.restart(line.serial);
  }

  private stray(message: Message, reason: Reason, mayBeRestart = false): void {
    const { rules, patienceMs } = this.feed;
    const strays = (this.strays ??= new Strays(this.feed, this.epoch.key));
    if (rules.order === 'linked' && reason !== 'rogue') strays.keep(message, reason, patienceMs);
    else if (mayBeRestart) strays.keep(message, reason, rules.settleMs);
    else strays.setAside(message, reason);
    this.dueMs = Math.min(this.dueMs, strays.dueMs);
  }
}
