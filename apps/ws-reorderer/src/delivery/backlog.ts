import Denque from 'denque';
import type { Epoch } from '../sequencing/message';
import type { Sequence } from '../sequencing/sequence';
import { frameLength, headerLength, isBinary, writeFrame } from './frames';

const SEGMENT_BYTES = 64 * 1024;
/** An entry's slots in the arrays of its segment, and the room that the garbage collector keeps beside them. */
const ENTRY_OVERHEAD_BYTES = 96;
/** For the unused ends of segments, and the copies that reading and writing leave to the collector. */
const SLACK = 1.4;
/** Stands for the time of receipt of a marker, which was never received. */
export const MARKER = -1;

/** Where an entry stands in the order. An unsequenced one has none of this. */
export interface Place {
  epoch?: Epoch;
  after?: Sequence;
  sequence?: Sequence;
}

export interface Entry extends Place {
  data: Buffer;
  binary: boolean;
  receivedMs: number;
}

/** Consecutive entries, as ready WebSocket frames in one buffer and a column for each other field. */
class Segment {
  readonly offsets = [0];
  readonly receivedMs: number[] = [];
  readonly epochs: (Epoch | undefined)[] = [];
  readonly afters: (Sequence | undefined)[] = [];
  readonly sequences: (Sequence | undefined)[] = [];
  lowest: Sequence = Infinity;

  constructor(
    public frames: Buffer,
    readonly first: number,
    readonly bytesBefore: number,
  ) {}

  get count(): number {
    return this.receivedMs.length;
  }

  get usedBytes(): number {
    return this.offsets[this.count]!;
  }

  entry(at: number): Entry {
    const start = this.offsets[at]!;
    return {
      data: this.frames.subarray(start + headerLength(this.frames, start), this.offsets[at + 1]),
      binary: isBinary(this.frames, start),
      receivedMs: this.receivedMs[at]!,
      epoch: this.epochs[at],
      after: this.afters[at],
      sequence: this.sequences[at],
    };
  }
}

/** The ordered output, kept once. The target and each subscriber are only an index into it. */
export class Backlog {
  /** The index that the next entry will have. */
  end = 0;

  private readonly segments = new Denque<Segment>();
  private last = new Segment(Buffer.allocUnsafeSlow(SEGMENT_BYTES), 0, 0);

  constructor() {
    this.segments.push(this.last);
  }

  /** The index of the oldest entry that is kept. */
  get first(): number {
    return this.segments.peekFront()!.first;
  }

  append(
    data: Buffer,
    binary: boolean,
    receivedMs: number,
    epoch?: Epoch,
    after?: Sequence,
    sequence?: Sequence,
  ): void {
    const length = frameLength(data);
    if (this.last.usedBytes + length > this.last.frames.length) this.grow(length);
    const { last } = this;
    writeFrame(last.frames, last.usedBytes, data, binary);
    last.offsets.push(last.usedBytes + length);
    last.receivedMs.push(receivedMs);
    last.epochs.push(epoch);
    last.afters.push(after);
    last.sequences.push(sequence);
    if (sequence !== undefined && sequence < last.lowest) last.lowest = sequence;
    this.end++;
  }

  segmentOf(index: number): Segment {
    if (index >= this.last.first) return this.last;
    let [low, high] = [0, this.segments.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.segments.peekAt(middle)!.first <= index) low = middle;
      else high = middle - 1;
    }
    return this.segments.peekAt(low)!;
  }

  entry(index: number): Entry {
    const segment = this.segmentOf(index);
    return segment.entry(index - segment.first);
  }

  /** Where the newest entries that are past `position` begin, or the oldest that is kept. */
  indexAfter(position: Sequence): number {
    const segment = this.segments.toArray().findLast(({ lowest }) => lowest <= position);
    return segment ? segment.first + segment.sequences.findLastIndex((it) => it! <= position) + 1 : this.first;
  }

  /** The memory that the entries from `index` on take. */
  bytesFrom(index: number): number {
    const { last } = this;
    const { bytesBefore, offsets, first } = this.segmentOf(index);
    const frameBytes = last.bytesBefore + last.usedBytes - bytesBefore - offsets[index - first]!;
    return Math.ceil(frameBytes * SLACK) + (this.end - index) * ENTRY_OVERHEAD_BYTES;
  }

  /** Forgets old segments, but nothing from `index` on, nor of the last `bytes`. */
  trim(index: number, bytes: number): void {
    for (let next = this.segments.peekAt(1); next; next = this.segments.peekAt(1)) {
      if (next.first > index || this.bytesFrom(next.first) < bytes) return;
      this.segments.shift();
    }
  }

  private grow(length: number): void {
    const { last } = this;
    if (last.usedBytes < 0.9 * last.frames.length) {
      const fitting = Buffer.allocUnsafeSlow(last.usedBytes);
      last.frames.copy(fitting);
      last.frames = fitting;
    }
    const frames = Buffer.allocUnsafeSlow(Math.max(SEGMENT_BYTES, length));
    this.last = new Segment(frames, this.end, last.bytesBefore + last.usedBytes);
    this.segments.push(this.last);
  }
}
