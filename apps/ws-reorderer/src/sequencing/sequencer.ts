import { Feed } from './feed';
import type { Message, Outlet, Rules } from './message';
import type { Sequence } from './sequence';
import { Stream } from './stream';

/** How many forwarded messages are remembered: in all, and at least for each key. */
const HISTORY_IN_ALL = 200_000;
const HISTORY_PER_KEY = 8;
const SWEEP_MS = 10_000;

/** Puts a feed in order, each key on its own. It does no IO and reads no clock. */
export class Sequencer {
  readonly feed: Feed;

  private readonly streams = new Map<string, Stream>();
  /** The streams that hold something, in the order in which they began to. */
  private waiting: Stream[] = [];
  private streamsMade = 0;
  private sweptMs = 0;
  private mayEvict = true;

  /** `position` is where a feed without keys begins, if that is known. */
  constructor(rules: Rules, outlet: Outlet, position?: Sequence) {
    this.feed = new Feed(rules, outlet);
    if (position !== undefined) this.open('', position);
  }

  get keys(): number {
    return this.streams.size;
  }

  /** Of a feed without keys. */
  get position(): Sequence | undefined {
    return this.streams.get('')?.position ?? this.origin;
  }

  /** What the first message of a feed without keys follows, unless that was given. It may fall during `--settle`. */
  get origin(): Sequence | undefined {
    return this.streams.get('')?.origin;
  }

  accept(message: Message): void {
    const stream = this.streams.get(message.key) ?? (this.makeRoom() ? this.open(message.key) : undefined);
    if (!stream) return this.feed.outlet.setAside(message, 'too-many-keys');
    stream.accept(message);
    this.list(stream);
  }

  tick(nowMs: number): void {
    this.mayEvict = true;
    this.waiting = this.waiting.filter((stream) => {
      if (nowMs >= stream.dueMs) stream.review(nowMs);
      return (stream.isListed = stream.dueMs < Infinity);
    });
    const { keyTimeoutMs } = this.feed.rules;
    if (nowMs - this.sweptMs < Math.min(SWEEP_MS, keyTimeoutMs / 2)) return;
    this.sweptMs = nowMs;
    this.forgetIdle(nowMs - keyTimeoutMs);
  }

  /** Ends the longest waits early, until no more than `bytes` are held. Returns whether that was possible. */
  shrinkTo(bytes: number, maySkip: boolean): boolean {
    const enough = (): boolean => this.feed.heldBytes <= bytes;
    for (const stream of this.waiting) if (!enough()) stream.giveWay(enough, maySkip);
    return enough();
  }

  /** Sets aside all that is held. */
  abandon(): void {
    for (const stream of this.waiting) stream.abandon();
  }

  /** Releases what is held, and takes each key's numbering anew from the messages that follow. */
  reset(): void {
    for (const stream of this.streams.values()) {
      stream.restart(Infinity);
      this.list(stream);
    }
  }

  private list(stream: Stream): void {
    if (stream.isListed || stream.dueMs === Infinity) return;
    stream.isListed = true;
    this.waiting.push(stream);
  }

  private open(key: string, position?: Sequence): Stream {
    const stream = new Stream(this.feed, { key, streamId: ++this.streamsMade, number: 0 }, position);
    this.streams.set(key, stream);
    this.feed.historyLength = Math.max(HISTORY_PER_KEY, Math.floor(HISTORY_IN_ALL / this.streams.size));
    return stream;
  }

  /** At the limit, the idlest tenth of the keys goes in one step, so that the search is paid for rarely. */
  private makeRoom(): boolean {
    const { maxKeys } = this.feed.rules;
    if (this.streams.size < maxKeys) return true;
    if (!this.mayEvict) return false;
    const idle = [...this.streams].filter(([, stream]) => stream.dueMs === Infinity);
    const wanted = Math.ceil(maxKeys / 10);
    for (const [key] of idle.sort(([, a], [, b]) => a.seenMs - b.seenMs).slice(0, wanted)) this.forget(key);
    this.mayEvict = idle.length >= wanted;
    return idle.length > 0;
  }

  private forgetIdle(sinceMs: number): void {
    for (const [key, stream] of this.streams) {
      if (key !== '' && stream.seenMs < sinceMs && stream.dueMs === Infinity) this.forget(key);
      else stream.numbering.history.trim(this.feed.historyLength);
    }
  }

  private forget(key: string): void {
    this.streams.delete(key);
    this.feed.lost.delete(key);
  }
}
