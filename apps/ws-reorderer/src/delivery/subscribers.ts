import type { Log } from '@evenkeel/logging';
import type { Socket } from 'node:net';
import { WebSocket } from 'ws';
import type { Sequence } from '../sequencing/sequence';
import type { Settings } from '../settings';
import type { Backlog } from './backlog';

export const CLOSE_CODES = { stopping: 1001, badRequest: 4400, tooSlow: 4408, tooOld: 4410 };
const MAX_UNSENT_BYTES = 64 * 1024;
/** How long one that is behind the replay buffer may take nothing. A burst alone puts a good reader behind it. */
const STALL_MS = 1000;

interface Subscriber {
  webSocket: WebSocket;
  socket: Socket;
  /** The next entry to write. */
  next: number;
  /** Set until the entry that follows this position is found. */
  after: Sequence | undefined;
  wroteMs: number;
}

/** The readers of `/ordered`. Each writes from the backlog at its own pace, so none holds up another. */
export class Subscribers {
  private readonly all = new Set<Subscriber>();

  constructor(
    private readonly backlog: Backlog,
    private readonly settings: Pick<Settings, 'replayBufferBytes' | 'maxBufferBytes'>,
    private readonly log: Log,
  ) {}

  get count(): number {
    return this.all.size;
  }

  add(webSocket: WebSocket, socket: Socket, after: Sequence | undefined): void {
    const next = after === undefined ? this.backlog.end : this.backlog.indexAfter(after);
    const subscriber = { webSocket, socket, next, after, wroteMs: performance.now() };
    this.all.add(subscriber);
    webSocket.once('close', () => this.all.delete(subscriber));
    socket.on('drain', () => this.write(subscriber, performance.now()));
    this.log.info('subscriber connected', { address: socket.remoteAddress });
    this.write(subscriber, subscriber.wroteMs);
  }

  /** Writes what is new, closes those that are too slow, and returns the oldest index that the rest still need. */
  flush(): number {
    const { replayBufferBytes, maxBufferBytes } = this.settings;
    const nowMs = performance.now();
    let needed = this.backlog.end;
    for (const subscriber of this.all) {
      this.write(subscriber, nowMs);
      if (subscriber.next >= this.backlog.end) continue;
      const stalled = nowMs - subscriber.wroteMs > STALL_MS;
      const allowedBytes = stalled ? replayBufferBytes : Math.max(replayBufferBytes, maxBufferBytes);
      if (this.backlog.bytesFrom(subscriber.next) <= allowedBytes) needed = Math.min(needed, subscriber.next);
      else this.dismiss(subscriber, CLOSE_CODES.tooSlow, 'Too slow: you fell behind the replay buffer.');
    }
    return needed;
  }

  /** Says goodbye to those that have everything, and returns whether all are gone. */
  finish(): boolean {
    for (const { webSocket, next } of this.all) {
      if (next === this.backlog.end) webSocket.close(CLOSE_CODES.stopping, 'The service is stopping.');
    }
    return this.all.size === 0;
  }

  private write(subscriber: Subscriber, nowMs: number): void {
    const { webSocket, socket } = subscriber;
    if (subscriber.after !== undefined) this.seek(subscriber, subscriber.after);
    while (subscriber.next < this.backlog.end && socket.writableLength < MAX_UNSENT_BYTES) {
      if (webSocket.readyState !== WebSocket.OPEN) return;
      const { frames, offsets, first, count } = this.backlog.segmentOf(subscriber.next);
      socket.write(frames.subarray(offsets[subscriber.next - first], offsets[count]));
      subscriber.next = first + count;
      subscriber.wroteMs = nowMs;
    }
  }

  /** Checks that the stream goes on from `position`. One who is ahead of us waits for that, unless numbers restarted. */
  private seek(subscriber: Subscriber, position: Sequence): void {
    const { backlog } = this;
    for (let index = subscriber.next; index < backlog.end; index++) {
      const { epoch, after, sequence } = backlog.entry(index);
      if (sequence === undefined) continue;
      const isPast = sequence > position;
      const mayHaveMissed = after === undefined ? index === backlog.first && index > 0 : after > position;
      if (isPast ? mayHaveMissed : epoch!.number > 0) {
        return this.dismiss(subscriber, CLOSE_CODES.tooOld, 'That position is too old for the replay buffer.');
      }
      if (isPast) return void (subscriber.after = undefined);
      subscriber.next = index + 1;
    }
  }

  private dismiss(subscriber: Subscriber, code: number, reason: string): void {
    this.all.delete(subscriber);
    subscriber.next = Infinity;
    subscriber.webSocket.close(code, reason);
    this.log.warn('subscriber closed', { address: subscriber.socket.remoteAddress, reason });
  }
}
