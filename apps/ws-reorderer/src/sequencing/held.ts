import { MinHeap } from '@evenkeel/heap';
import type { Feed } from './feed';
import { isKeepAlive, type Message } from './message';
import { distance, type Sequence } from './sequence';

/** A keep-alive goes before the message that leaves its position, even one whose number falls. */
export function precedes(a: Message, b: Message): boolean {
  if (a.previous !== b.previous) return a.previous < b.previous;
  if (isKeepAlive(a) !== isKeepAlive(b)) return isKeepAlive(a);
  return a.sequence !== b.sequence ? a.sequence < b.sequence : a.arrival.atMs < b.arrival.atMs;
}

/** Up to this many are searched one by one. A map that is filled and emptied at full speed swamps the collector. */
const FEW = 96;

/** The messages of one stream that wait for their turn. */
export class Held {
  private heap = new MinHeap(precedes);
  private bySequence: Map<Sequence, Message> | undefined;

  constructor(private readonly feed: Feed) {}

  get size(): number {
    return this.heap.size;
  }

  peek(): Message | undefined {
    return this.heap.peek();
  }

  values(): readonly Message[] {
    return this.heap.values();
  }

  /** Holds the message, unless another has its place: then that one is returned. */
  add(message: Message): Message | undefined {
    if (!isKeepAlive(message)) {
      const first = this.find(message.sequence);
      if (first?.previous === message.previous) return first;
      this.bySequence?.set(message.sequence, message);
    }
    this.heap.push(message);
    this.feed.weigh(message.data, 1);
    return undefined;
  }

  pop(): Message {
    const message = this.heap.pop()!;
    this.forget(message);
    return message;
  }

  remove(matches: (message: Message) => boolean): Message[] {
    const all = this.heap.values();
    const removed = new Set(all.filter(matches));
    if (removed.size === 0) return [];
    this.heap = new MinHeap(precedes);
    for (const message of all) {
      if (removed.has(message)) this.forget(message);
      else this.heap.push(message);
    }
    return [...removed];
  }

  /** Whether at least `count` messages, this one included, lie within `radius` of it. */
  surrounds(message: Message, radius: number, count: number): boolean {
    // The lowest is asked about at every skip, and its nearest neighbours are the next lowest.
    const candidates = message === this.peek() ? this.heap.top(count) : this.values();
    return candidates.some((it) => Math.abs(distance(message.previous, it.previous)) <= radius && --count === 0);
  }

  private find(sequence: Sequence): Message | undefined {
    const all = this.values();
    if (all.length <= FEW) {
      this.bySequence = undefined;
      return all.find((it) => it.sequence === sequence && !isKeepAlive(it));
    }
    this.bySequence ??= new Map(all.filter((it) => !isKeepAlive(it)).map((it) => [it.sequence, it]));
    return this.bySequence.get(sequence);
  }

  private forget(message: Message): void {
    if (!isKeepAlive(message)) this.bySequence?.delete(message.sequence);
    this.feed.weigh(message.data, -1);
  }
}
