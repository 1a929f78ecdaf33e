import { isKeepAlive, type Line, type Message } from './message';
import type { Sequence } from './sequence';

/** A `Line` is where other bytes under this number came from. */
export type Recollection = 'same' | Line | 'skipped' | 'forgotten' | 'before-start';

const FIELDS = 3;

/** Checksums of what one epoch has forwarded: its newest messages, and its first, since that is where restarts land. */
export class History {
  /** Sequence, print and line of each message, in one flat array since there is one for every key. */
  private readonly entries: (Sequence | Line | undefined)[] = [];
  /** The index at which entries were cut out, or -1. */
  private cutAt = -1;

  get isEmpty(): boolean {
    return this.entries.length === 0;
  }

  /** Sequences must not fall. */
  add(message: Message, length: number): void {
    // These two borrow the number of another message, so that differing from them means nothing.
    const borrowed = message.snapshot || isKeepAlive(message);
    this.entries.push(message.sequence, message.print, borrowed ? undefined : message.arrival.line);
    this.trim(length);
  }

  /** Lets it grow to twice `length` first, so that the cost is spread. */
  trim(length: number): void {
    const count = this.entries.length / FIELDS;
    if (count < 2 * length) return;
    const first = length >> 3;
    this.cutAt = this.cutAt < 0 ? first : Math.min(this.cutAt, first);
    this.entries.splice(this.cutAt * FIELDS, (count - length) * FIELDS);
  }

  recall({ sequence, print }: Message): Recollection {
    const { entries } = this;
    const index = this.indexOf(sequence);
    let other: Line | undefined;
    for (let at = index * FIELDS; entries[at] === sequence; at += FIELDS) {
      if (entries[at + 1] === print) return 'same';
      other ??= entries[at + 2] as Line | undefined;
    }
    if (other) return other;
    if (index === this.cutAt) return 'forgotten';
    return index === 0 ? 'before-start' : 'skipped';
  }

  /** Of the first entry that is not below `sequence`. */
  private indexOf(sequence: Sequence): number {
    let [low, high] = [0, this.entries.length / FIELDS];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.entries[middle * FIELDS] as Sequence) < sequence) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
