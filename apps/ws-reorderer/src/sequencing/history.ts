import { isKeepAlive, type Line, type Message } from './message';
import type { Sequence } from './sequence';

/** A `Line` is where other bytes under this number came from. */
export type Recollection = 'same' | Line | 'skipped' | 'forgotten' | 'before-start';

const FIELDS = 3;

/** Checksums of what one epoch has forwarded: its newest messages, and its first, since that is where restarts land. */
export class History {
  /** Sequence, checksum and line of each message, in one flat array since there is one for every key. */
  private readonly entries: (Sequence | Line | undefined)[] = [];
  /** Entries past this are left over. The array keeps its size, so that trimming makes no garbage. */
  private count = 0;
  /** The index at which entries were cut out, or -1. */
  private cutAt = -1;

  get isEmpty(): boolean {
    return this.count === 0;
  }

  /** Sequences must not fall. */
  add(message: Message, length: number): void {
    // These two borrow the number of another message, so that differing from them means nothing.
    const borrowed = message.snapshot || isKeepAlive(message);
    const at = this.count++ * FIELDS;
    this.entries[at] = message.sequence;
    this.entries[at + 1] = message.checksum;
    this.entries[at + 2] = borrowed ? undefined : message.arrival.line;
    this.trim(length);
  }

  /** Lets it grow to twice `length` first, so that the cost is spread. */
  trim(length: number): void {
    const { entries, count } = this;
    if (count < 2 * length) return;
    const first = length >> 3;
    this.cutAt = this.cutAt < 0 ? first : Math.min(this.cutAt, first);
    const cut = (count - length) * FIELDS;
    for (let at = this.cutAt * FIELDS; at < length * FIELDS; at++) entries[at] = entries[at + cut];
    entries.length = 2 * length * FIELDS;
    this.count = length;
  }

  recall({ sequence, checksum }: Message): Recollection {
    const { entries } = this;
    const index = this.indexOf(sequence);
    let other: Line | undefined;
    for (let at = index * FIELDS; at < this.count * FIELDS && entries[at] === sequence; at += FIELDS) {
      if (entries[at + 1] === checksum) return 'same';
      other ??= entries[at + 2] as Line | undefined;
    }
    if (other) return other;
    if (index === this.cutAt) return 'forgotten';
    return index === 0 ? 'before-start' : 'skipped';
  }

  /** Of the first entry that is not below `sequence`. */
  private indexOf(sequence: Sequence): number {
    let [low, high] = [0, this.count];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.entries[middle * FIELDS] as Sequence) < sequence) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
