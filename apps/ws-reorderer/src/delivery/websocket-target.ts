import type { Log } from '@evenkeel/logging';
import type { Socket } from 'node:net';
import { WebSocket } from 'ws';
import { Link } from '../link';
import type { Events } from '../records/events';
import type { Settings } from '../settings';
import { maskFrames } from './frames';
import type { Outbox, Target } from './outbox';
import { Receipts } from './receipts';

/** While no receipt is owed, one is asked for this long after a write. */
const RECEIPT_MS = 20;
/** Tells a receipt from a pong that a server sends unasked, with any content. */
const RECEIPT = /^receipt (\d+)$/;
const MAX_UNSENT_BYTES = 256 * 1024;
/** Invalid data, and too big; and the same for the type of the frame. */
const REFUSALS = [1007, 1009, 1003];
const NORMAL_CLOSURES = [1000, 1005];

/**
 * Writes the outbox to a WebSocket server. Each ping carries an index, and the pong that echoes it proves that the
 * server has read every entry before that index.
 */
export class WebSocketTarget implements Target {
  private readonly link: Link;
  private socket: Socket | undefined;
  /** The next entry to write on this connection. */
  private next = 0;
  private receipts = new Receipts(0);
  private receiptTimer: NodeJS.Timeout | undefined;
  /** Entries before this index go one at a time, to find the one that the server refuses. */
  private suspectsEnd = 0;

  constructor(
    url: string,
    settings: Settings,
    private readonly outbox: Outbox,
    private readonly events: Events,
    log: Log,
  ) {
    this.link = new Link(
      {
        role: 'target',
        url: () => url,
        headers: settings.targetHeader,
        progress: () => outbox.confirmed,
        // A server may answer only the latest ping, so every one asks for a receipt.
        ping: () => this.askForReceipt(),
        opened: (webSocket, socket) => this.opened(webSocket, socket),
        closed: (code, cause) => this.closed(code, cause),
      },
      settings,
      log,
    );
  }

  get whyAway(): string | undefined {
    return this.link.whyAway;
  }

  start(): void {
    this.link.connect();
  }

  flush(): void {
    const { socket, outbox, receipts } = this;
    if (!socket || this.link.webSocket?.readyState !== WebSocket.OPEN) return;
    socket.cork();
    while (this.next < outbox.backlog.end && receipts.hasRoom && socket.writableLength < MAX_UNSENT_BYTES) {
      const alone = outbox.confirmed < this.suspectsEnd;
      if (alone && this.next > outbox.confirmed) break;
      const { frames, offsets, first, count } = outbox.backlog.segmentOf(this.next);
      const end = Math.max(this.next + 1, alone ? 0 : Math.min(first + count, receipts.limit));
      const bytes = maskFrames(frames, offsets, this.next - first, end - first);
      socket.write(bytes);
      this.next = end;
      if (receipts.wrote(end, bytes.length) || alone) this.askForReceipt();
    }
    socket.uncork();
    outbox.markWritten(this.next);
    if (receipts.areOwed || this.next === receipts.askedUpTo) return;
    this.receiptTimer ??= setTimeout(() => this.askForReceipt(), RECEIPT_MS);
  }

  close(): Promise<void> {
    this.socket = undefined;
    return this.link.close();
  }

  private askForReceipt(): void {
    clearTimeout(this.receiptTimer);
    this.receiptTimer = undefined;
    this.receipts.asked(this.next);
    this.link.webSocket?.ping(`receipt ${this.next}`);
  }

  private opened(webSocket: WebSocket, socket: Socket): void {
    this.socket = socket;
    this.next = this.outbox.confirmed;
    this.receipts = new Receipts(this.next);
    socket.on('drain', () => this.flush());
    webSocket.on('pong', (data) => {
      const index = Number(RECEIPT.exec(data.toString())?.[1]);
      if (!(index <= this.next)) return;
      this.receipts.received(index);
      this.outbox.confirm(index);
    });
    this.flush();
  }

  private closed(code: number, cause: string): void {
    const { outbox } = this;
    this.socket = undefined;
    // A server that expects --count messages may well hang up on the last, before it reads the ping.
    if (NORMAL_CLOSURES.includes(code) && outbox.isFull && this.next === outbox.backlog.end) {
      return outbox.confirm(this.next);
    }
    this.events.reconnect({ peer: 'target', cause });
    if (!REFUSALS.includes(code) || this.next === outbox.confirmed) return;
    // A first refusal proves nothing: it may be the late answer to a message that a pong has confirmed.
    const found = outbox.confirmed < this.suspectsEnd;
    if (found) outbox.withdraw('refused');
    this.suspectsEnd = found ? 0 : this.next;
  }
}
