import { Reader, type Layout } from '../reading/reader';
import type { Line, Message, Reason, Rules } from './message';
import type { Sequence } from './sequence';
import { Sequencer } from './sequencer';

const TICK_MS = 20;
const RULES = { settleMs: 1000, gapTimeoutMs: 10_000, maxJump: 100_000, maxKeys: 100, keyTimeoutMs: 3_600_000 };

/** A frame's fields: `id`, and by the rule `from` or `prev`, `key` and `kind`. A number is a frame with that id. */
export type Fields = Record<string, unknown>;

export interface RunOptions extends Partial<Omit<Rules, 'order'>> {
  rule?: 'count' | 'range' | 'previous' | 'sparse';
  keyed?: boolean;
  start?: number;
}

const fieldsOf = ({ data }: Message): Fields => JSON.parse(data.toString()) as Fields;

/** A reader and a sequencer on a clock that the test moves. */
export class Run {
  readonly sequencer: Sequencer;
  readonly forwarded: Fields[] = [];
  readonly setAside: [id: unknown, reason: Reason][] = [];
  readonly gaps: { key: string; from: Sequence; to: Sequence }[] = [];
  received = 0;
  duplicates = 0;
  restarts = 0;
  nowMs = 0;

  private readonly reader: Reader;
  private readonly lines: Line[] = [];
  private serial = 0;

  constructor({ rule = 'count', keyed, start, ...rules }: RunOptions = {}) {
    const layout: Layout = {
      sequence: ['id'],
      rangeStart: rule === 'range' ? ['from'] : undefined,
      previous: rule === 'previous' ? ['prev'] : undefined,
      key: keyed ? [['key']] : [],
      only: [],
      snapshot: [{ path: ['kind'], values: ['snapshot'] }],
    };
    this.reader = new Reader(layout);
    this.sequencer = new Sequencer(
      { ...RULES, ...rules, order: rule === 'sparse' ? rule : rule === 'previous' ? 'linked' : 'counted' },
      {
        forward: (message) => this.forwarded.push(fieldsOf(message)),
        duplicate: () => this.duplicates++,
        setAside: (message, reason) => this.setAside.push([fieldsOf(message).id, reason]),
        gap: ({ key }, from, to) => this.gaps.push({ key, from, to }),
        restart: () => this.restarts++,
      },
      start === undefined ? undefined : start - 1,
    );
  }

  get ids(): unknown[] {
    return this.forwarded.map(({ id }) => id);
  }

  get held(): number {
    return this.sequencer.feed.heldCount;
  }

  get isLost(): boolean {
    return this.sequencer.feed.lost.size > 0;
  }

  connect(source = 0): this {
    this.lines[source] = { source, serial: ++this.serial, reconnected: source in this.lines };
    return this;
  }

  send(frames: (number | Fields)[], { source = 0, everyMs = 0 } = {}): this {
    if (!this.lines[source]) this.connect(source);
    for (const frame of frames) {
      const data = Buffer.from(JSON.stringify(typeof frame === 'number' ? { id: frame } : frame));
      const arrival = { line: this.lines[source]!, receivedMs: this.nowMs, atMs: this.nowMs };
      this.received++;
      this.sequencer.accept(this.reader.read(data, false, arrival) as Message);
      if (this.received !== this.forwarded.length + this.held + this.duplicates + this.setAside.length) {
        throw new Error('A message is not accounted for exactly once.');
      }
      this.wait(everyMs);
    }
    return this;
  }

  wait(ms: number): this {
    const endMs = this.nowMs + ms;
    for (let tickMs = TICK_MS * (Math.floor(this.nowMs / TICK_MS) + 1); tickMs <= endMs; tickMs += TICK_MS) {
      this.sequencer.tick(tickMs);
    }
    this.nowMs = endMs;
    return this;
  }
}
