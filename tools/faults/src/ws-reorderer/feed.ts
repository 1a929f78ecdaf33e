import { listen, onCleanUp, shuffle } from '@evenkeel/testing';
import { createServer } from 'node:http';
import { WebSocketServer, type WebSocket } from 'ws';

const WINDOW = 64;
const STEP_MS = 10;
const MAX_WINDOWS_PER_STEP = 8;
const MAX_UNSENT_BYTES = 256 * 1024;
const REPEATED_SHARE = 0.02;
export const MAX_MESSAGE_BYTES = 64 * 1024;
export const MAX_BUFFER_BYTES = 4 * 1024 * 1024;

const MALFORMED = ['{"key":0,"id":', '{"key":0,"id":1.5}', '{"key":0,"id":"x"}', '', '['.repeat(20_000), 'null'];

export const messageOf = (key: number, id: number): string =>
  `{"key":${key},"id":${id},"order":1234567890123456789,"text":"${'é'.repeat((7 * id + key) % 90)}"}`;

export interface Shape {
  perSecond: number;
  /** They take turns. */
  keys: number;
  /** One message in this many is never sent. */
  losesEvery?: number;
}

interface Reader {
  /** How many of the feed's messages lie before the next one that it gets. */
  next: number;
  windows: number;
}

/** A source that shuffles and repeats. It replays from `?after=`, and otherwise goes on from now. */
export class Feed {
  port = 0;
  /** How many messages exist. */
  head = 0;

  private readonly readers = new Map<WebSocket, Reader>();
  private timer: NodeJS.Timeout | undefined;

  private constructor(
    private readonly shape: Shape,
    private readonly random: () => number,
  ) {}

  static async start(shape: Shape, random: () => number): Promise<Feed> {
    const feed = new Feed(shape, random);
    const server = createServer();
    new WebSocketServer({ server }).on('connection', (webSocket, { url = '' }) => {
      feed.readers.set(webSocket, { next: Number(/after=(\d+)/.exec(url)?.[1] ?? feed.head), windows: 0 });
      webSocket.on('error', () => undefined).on('close', () => feed.readers.delete(webSocket));
    });
    feed.port = await listen(server);
    const startedMs = performance.now();
    feed.timer = setInterval(() => feed.step(performance.now() - startedMs), STEP_MS);
    onCleanUp(() => feed.stop());
    return feed;
  }

  stop(): void {
    clearInterval(this.timer);
  }

  broadcast(text: string): void {
    for (const webSocket of this.readers.keys()) webSocket.send(text);
  }

  /** Broken JSON and UTF-8, a number far ahead, a frame over the limit, and one so large that it ends the connection. */
  sendBadInput(): void {
    for (const [webSocket, { windows }] of this.readers) {
      for (const text of MALFORMED) webSocket.send(text);
      webSocket.send(Buffer.from([0x7b, 0xff, 0x7d]), { binary: false });
      // A stream that has no other message yet would rightly begin at this one.
      if (windows > 2) webSocket.send(messageOf(0, 1e9 + Math.floor(1e15 * this.random())));
      for (const limit of [MAX_MESSAGE_BYTES, MAX_BUFFER_BYTES / 2]) webSocket.send('x'.repeat(limit + 1));
    }
  }

  private step(elapsedMs: number): void {
    this.head = Math.floor((elapsedMs * this.shape.perSecond) / 1000);
    for (const [webSocket, reader] of this.readers) {
      const end = Math.min(this.head, reader.next + MAX_WINDOWS_PER_STEP * WINDOW);
      while (reader.next + WINDOW <= end && webSocket.bufferedAmount < MAX_UNSENT_BYTES) {
        this.sendWindow(webSocket, reader.next);
        reader.next += WINDOW;
        reader.windows++;
      }
    }
  }

  private sendWindow(webSocket: WebSocket, from: number): void {
    const { keys, losesEvery = Infinity } = this.shape;
    const indexes = Array.from({ length: WINDOW }, (_, at) => from + at).filter((it) => (it + 1) % losesEvery !== 0);
    const repeats = indexes.filter(() => this.random() < REPEATED_SHARE);
    for (const index of shuffle([...indexes, ...repeats], this.random)) {
      webSocket.send(messageOf(index % keys, 1 + Math.floor(index / keys)));
    }
  }
}
