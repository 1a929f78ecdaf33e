import type { Feed } from './feed';
import { precedes } from './held';
import { isKeepAlive, type Message } from './message';
import { distance, type Sequence } from './sequence';

const MARKING_MESSAGES = 4;

/**
 * Decides when a stream that has no position begins: after `--settle`, or later while messages that belong before its
 * first ones still come in long after them, as when a large burst is shuffled from end to end.
 */
export class Settling {
  private readonly sinceMs: number;
  /** The highest of the first few messages, rogues aside. */
  private mark: Sequence;
  private markedMs: number;
  private count = 0;

  constructor(
    private readonly feed: Feed,
    { sequence, arrival }: Message,
  ) {
    this.mark = sequence;
    this.sinceMs = this.markedMs = arrival.atMs;
  }

  get endsMs(): number {
    const { rules, unsettledUntilMs, patienceMs } = this.feed;
    return Math.min(Math.max(this.sinceMs + rules.settleMs, unsettledUntilMs), this.sinceMs + patienceMs);
  }

  note({ sequence, arrival: { atMs } }: Message): void {
    const { settleMs, maxJump } = this.feed.rules;
    const ahead = distance(this.mark, sequence);
    const marksBetter = ahead > 0 ? ahead <= maxJump : ahead < -maxJump;
    if (++this.count <= MARKING_MESSAGES && marksBetter) {
      this.mark = sequence;
      this.markedMs = atMs;
    } else if (ahead < 0 && atMs - this.markedMs > settleMs / 2) {
      this.feed.unsettledUntilMs = Math.max(this.feed.unsettledUntilMs, atMs + settleMs);
    }
  }
}

/** The median distance between neighbours. With too few to outvote a rogue, it is guessed from the numbers' size. */
export function usualStride(messages: readonly Message[]): number {
  const sorted = messages.toSorted((a, b) => distance(b.sequence, a.sequence));
  if (sorted.length < 5) return Math.abs(Number(sorted[0]!.sequence)) / 1e6;
  const strides = sorted.slice(1).map(({ previous }, at) => distance(sorted[at]!.sequence, previous));
  return strides.sort((a, b) => a - b)[(strides.length - 1) >> 1]!;
}

/** The lowest message, leaving out those that are low only because they come after a fall of the numbers. */
export function firstOf(messages: readonly Message[]): Message {
  const fall = messages.find(({ previous, sequence }) => sequence < previous);
  const afterFall = new Set<Sequence>();
  if (fall) {
    const links = new Map(messages.filter((it) => !isKeepAlive(it)).map((it) => [it.previous, it.sequence]));
    for (let at: Sequence | undefined = fall.sequence; at !== undefined && !afterFall.has(at); at = links.get(at)) {
      afterFall.add(at);
    }
  }
  const candidates = messages.filter((it) => it === fall || !afterFall.has(it.previous));
  return candidates.reduce((first, it) => (precedes(it, first) ? it : first));
}
