import type { Feed } from './feed';
import { WITNESSES } from './gaps';
import { History } from './history';
import { isKeepAlive, type Epoch, type Line, type Message, type Reason } from './message';
import type { Sequence } from './sequence';
import { Strays } from './strays';

/** Remembers what one key has forwarded, to tell what a message behind its position is: a copy, a stray or a restart. */
export class Numbering {
  history = new History();
  /** The end of the last gap. */
  skippedTo: Sequence = -Infinity;
  /** Made when needed, since most keys never have one. */
  strays: Strays | undefined;

  /** The last epoch's history, against which lines older than `untilSerial` are checked. */
  private former: { history: History; untilSerial: number } | undefined;
  /** The newest line, and how many of its messages have agreed with the numbering. */
  private newestSerial = -1;
  private agreed = 0;

  constructor(
    private readonly feed: Feed,
    public epoch: Epoch,
  ) {}

  /** A new line is on trial until enough of its messages agree. The first has nothing to disagree with. */
  meet({ serial }: Line): void {
    if (serial <= this.newestSerial) return;
    this.agreed = this.newestSerial < 0 ? WITNESSES : 0;
    this.newestSerial = serial;
  }

  endTrial(): void {
    this.agreed = WITNESSES;
  }

  remember(message: Message): void {
    if (message.arrival.line.serial === this.newestSerial) this.agreed++;
    this.history.add(message, this.feed.historyLength);
  }

  isCopy(message: Message): boolean {
    return this.history.recall(message) === 'same';
  }

  isCopyFromLastEpoch(message: Message): boolean {
    const { former } = this;
    return !!former && message.arrival.line.serial < former.untilSerial && former.history.recall(message) === 'same';
  }

  openEpoch(untilSerial: number): void {
    this.former = { history: this.history, untilSerial };
    this.history = new History();
    this.skippedTo = -Infinity;
    this.epoch = { ...this.epoch, number: this.epoch.number + 1 };
    this.strays?.endRun(true);
  }

  review(nowMs: number): void {
    this.strays?.review(nowMs, this.agreed >= WITNESSES);
  }

  /** Deals with a message that is behind the position, and returns whether it proves a restart. */
  judge(message: Message, position: Sequence): boolean {
    const { outlet, rules } = this.feed;
    const { line } = message.arrival;
    const known = this.history.recall(message);
    const onTrial = line.reconnected && line.serial === this.newestSerial && this.agreed < WITNESSES;
    if (known === 'same' && onTrial && ++this.agreed === WITNESSES) this.strays?.endRun(true);
    // A feed that resumes at a cursor may begin with the message that the cursor names.
    const isCursor = message.sequence === position && this.history.isEmpty;
    const wasForwarded = known === 'forgotten' && message.sequence > this.skippedTo && rules.order === 'counted';

    if (known === 'same' || isCursor) outlet.duplicate(message);
    else if (isKeepAlive(message)) this.stray(message, 'late');
    else if (typeof known === 'object') return this.judgeRival(message, known);
    else if (onTrial) this.stray(message, known === 'skipped' ? 'late' : 'possible-restart', true);
    else if (wasForwarded && !this.strays?.any) outlet.duplicate(message);
    else this.stray(message, 'late');
    return false;
  }

  /** The same, for a message whose number came before, on the line `first`, with other bytes. */
  judgeRival(message: Message, first: Line): boolean {
    const { line } = message.arrival;
    const sinceReconnect = line.reconnected && line.serial > first.serial;
    if (line.source !== first.source && (!sinceReconnect || this.feed.sourcesDiffer)) {
      this.feed.sourcesDiffer = true;
      this.feed.outlet.duplicate(message);
      return false;
    }
    this.stray(message, 'conflict', sinceReconnect);
    return sinceReconnect && ++this.strays!.mismatches >= (this.agreed < WITNESSES ? 1 : WITNESSES);
  }

  stray(message: Message, reason: Reason, mayBeRestart = false): void {
    const { rules, patienceMs } = this.feed;
    const strays = (this.strays ??= new Strays(this.feed, this.epoch.key));
    if (rules.order === 'linked' && reason !== 'rogue') strays.keep(message, reason, patienceMs);
    else if (mayBeRestart) strays.keep(message, reason, rules.settleMs);
    else strays.setAside(message, reason);
  }
}
