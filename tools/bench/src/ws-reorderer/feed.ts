import { seededRandom, shuffle } from '@evenkeel/testing';
import * as ws from 'ws';

const { Sender } = ws as unknown as { Sender: { frame(data: Buffer, options: object): Buffer[] } };
const WINDOW = 64;
const [KEY_AT, KEY_DIGITS] = ['{"key":"k'.length, 6];
const ID_AT = KEY_AT + KEY_DIGITS + '","id":'.length;

export interface Shape {
  keys: number;
  bytes: number;
}

function bookOf(bytes: number): string {
  const level = (at: number): string => `["${(32_146.5 - at / 2).toFixed(1)}","${((at * 7919) % 10_000) / 1000}"]`;
  let levels = '';
  for (let at = 0; levels.length < bytes - 140; at++) levels += (at > 0 ? ',' : '') + level(at);
  return levels ? `"bids":[${levels}],` : '';
}

/** Makes the message at each place of the feed, in which the keys take turns. */
export function messagesOf({ keys, bytes }: Shape): (index: number) => Buffer {
  const book = bookOf(bytes);
  return (index) => {
    const [key, id] = [String(index % keys).padStart(KEY_DIGITS, '0'), 1 + Math.floor(index / keys)];
    const start = `{"key":"k${key}","id":${id},"time":1626994933858,"order":1234567890123456789,${book}"text":"`;
    return Buffer.from(`${start.padEnd(bytes - 2, 'x')}"}`);
  };
}

export const frameOf = (data: Buffer): Buffer[] => Sender.frame(data, { fin: true, opcode: 1, mask: false });

/**
 * A stretch of the feed as ready frames, so that the sender is not what is measured. Shuffled, each window of 64 holds
 * one key's messages or, with many keys, four each of sixteen keys: every key's own order is disturbed.
 */
export function framesOf(shape: Shape, from: number, to: number, shuffled: boolean): Buffer {
  const messageAt = messagesOf(shape);
  const indexes = Array.from({ length: to - from }, (_, at) => at);
  const round = 4 * shape.keys;
  const grouped = indexes.map((at) => at - (at % round) + ((at % round) >> 2) + (at % 4) * shape.keys);
  const order = shuffled ? shuffle(grouped, seededRandom(from), WINDOW) : indexes;
  return Buffer.concat(order.flatMap((at) => frameOf(messageAt(from + at))));
}

function numberAt(data: Buffer, at: number): number {
  let value = 0;
  for (; data[at]! >= 0x30 && data[at]! <= 0x39; at++) value = 10 * value + data[at]! - 0x30;
  return value;
}

/** Fails on a message that is lost, repeated, out of order or cut. */
export class OrderCheck {
  count = 0;

  private readonly lastIds: Uint32Array;
  private fault: string | undefined;
  private waiter: { count: number; wake: () => void } | undefined;

  constructor(private readonly shape: Shape) {
    this.lastIds = new Uint32Array(shape.keys);
  }

  take(data: Buffer): void {
    const isNext = numberAt(data, ID_AT) === ++this.lastIds[numberAt(data, KEY_AT)]!;
    if (!isNext || data.length !== this.shape.bytes) this.fault ??= data.toString('utf8', 0, 40);
    if (++this.count === this.waiter?.count) this.waiter.wake();
  }

  async reaches(count: number): Promise<void> {
    if (this.count < count) {
      await new Promise<void>((wake) => {
        this.waiter = { count, wake };
        setTimeout(wake, 60_000).unref();
      });
    }
    if (this.fault) throw new Error(`Out of order: ${this.fault}`);
    if (this.count !== count) throw new Error(`${this.count} of ${count} messages came.`);
  }
}
