import type { SetAside } from '../records/set-aside';
import type { Epoch, Frame, Reason } from '../sequencing/message';
import type { Sequence } from '../sequencing/sequence';
import type { Tally } from '../tally';
import { Backlog, MARKER, type Place } from './backlog';

/** Takes the outbox's entries somewhere, and tells it how far they have got. */
export interface Target {
  readonly whyAway: string | undefined;
  /** Set while the target takes the feed for a repeat of what it has, and cannot be sure. */
  readonly whyLost?: string;
  /** Whether another instance may be writing the same feed to it. */
  readonly isShared?: boolean;
  start(): void;
  /** Called when there are new entries. */
  flush(): void;
  close(): Promise<void>;
}

/** The ordered output, and the account of how much of it the target has. */
export class Outbox {
  readonly backlog = new Backlog();
  /** Every entry before this index is known to have arrived. */
  confirmed = 0;
  /** The sequence of the last of those. */
  confirmedPosition: Sequence | undefined;
  /** Every entry before this index has been written at least once. */
  written = 0;
  /** Messages that were put in, and those of them that wait to be written. Markers are not counted. */
  admitted = 0;
  queued = 0;

  constructor(
    private readonly count: number,
    private readonly tally: Tally,
    private readonly setAside: SetAside,
    private readonly onChange: () => void,
  ) {}

  /** Whether `--count` is reached. */
  get isFull(): boolean {
    return this.admitted >= this.count;
  }

  get isDrained(): boolean {
    return this.confirmed === this.backlog.end;
  }

  get pendingBytes(): number {
    return this.backlog.bytesFrom(this.confirmed);
  }

  add(frame: Frame, epoch?: Epoch, after?: Sequence, sequence?: Sequence): void {
    if (this.isFull) return this.setAside.add(frame, 'over-count');
    this.backlog.append(frame.data, frame.binary, frame.arrival.receivedMs, epoch, after, sequence);
    this.admitted++;
    this.queued++;
    this.onChange();
  }

  addMarker(marker: object, { epoch, after, sequence }: Place): void {
    if (this.isFull) return;
    this.backlog.append(Buffer.from(JSON.stringify(marker)), false, MARKER, epoch, after, sequence);
    this.onChange();
  }

  markWritten(upTo: number): void {
    const nowMs = performance.now();
    while (this.written < upTo) {
      const { first, count, receivedMs } = this.backlog.segmentOf(this.written);
      for (const end = Math.min(upTo, first + count); this.written < end; this.written++) {
        const sinceMs = receivedMs[this.written - first]!;
        if (sinceMs === MARKER) continue;
        this.queued--;
        this.tally.countForwarded(sinceMs, nowMs);
      }
    }
  }

  confirm(upTo: number): void {
    if (upTo <= this.confirmed) return;
    this.markWritten(upTo);
    for (let index = upTo - 1; index >= this.confirmed; index--) {
      const { sequence } = this.backlog.entry(index);
      if (sequence === undefined) continue;
      this.confirmedPosition = sequence;
      break;
    }
    this.confirmed = upTo;
    this.onChange();
  }

  /** Takes the oldest unconfirmed entry out of the account of what is forwarded. */
  withdraw(outcome: Reason | 'duplicate'): void {
    const { data, binary, receivedMs, epoch, sequence } = this.backlog.entry(this.confirmed);
    const wasWritten = this.confirmed++ < this.written;
    this.written = Math.max(this.written, this.confirmed);
    if (outcome !== 'undelivered') this.confirmedPosition = sequence ?? this.confirmedPosition;
    this.onChange();
    if (receivedMs === MARKER) return;

    if (wasWritten) this.tally.forwarded--;
    else this.queued--;
    if (outcome === 'refused') this.admitted--;
    if (outcome === 'duplicate') this.tally.duplicates++;
    else this.setAside.add({ data, binary, key: epoch?.key, sequence }, outcome);
  }
}
