import { messageOf, type Log } from '@evenkeel/logging';
import { backoffMs } from '@evenkeel/retry';
import type { Socket } from 'node:net';
import { WebSocket, type ClientOptions } from 'ws';
import type { Settings } from './settings';

const BACKOFF = { firstMs: 200, maxMs: 5000 };
const HANDSHAKE_TIMEOUT_MS = 10_000;
const CLOSE_TIMEOUT_MS = 1000;
/** `ws` cuts its limit to 32 bits. */
const MAX_PAYLOAD_BYTES = 2 ** 31 - 1;
const TOO_LARGE = 'a frame over --max-message and over half of --max-buffer';

export interface LinkOptions {
  role: 'source' | 'target';
  url(): string;
  headers: [name: string, value: string][];
  /** A count that grows while the connection is of use. One that ends without that is retried ever more slowly. */
  progress(): number;
  ping(webSocket: WebSocket): void;
  opened(webSocket: WebSocket, socket: Socket): void;
  /** Only for a connection that had opened. */
  closed(code: number, cause: string): void;
}

/** A WebSocket connection that is made again for ever, and dropped when it answers no ping. */
export class Link {
  /** While it is open. */
  webSocket: WebSocket | undefined;

  private attempt: WebSocket | undefined;
  private cause = 'not connected yet';
  private failures = 0;
  private timer: NodeJS.Timeout | undefined;
  private stopped = false;

  constructor(
    private readonly options: LinkOptions,
    private readonly settings: Pick<Settings, 'pingIntervalMs' | 'maxMessageBytes' | 'maxBufferBytes'>,
    private readonly log: Log,
  ) {}

  get whyAway(): string | undefined {
    // With no URL, since /readyz needs no token and some feeds have a key in their path.
    return this.webSocket ? undefined : `The ${this.options.role} is away (${this.cause}).`;
  }

  connect(): void {
    const { role } = this.options;
    const url = this.options.url();
    const webSocket = (this.attempt = this.dial(url));
    const progressBefore = this.options.progress();
    let openedMs = Infinity;
    let error: string | undefined;

    webSocket.on('error', (it: NodeJS.ErrnoException) => {
      error ??= it.code === 'WS_ERR_UNSUPPORTED_MESSAGE_LENGTH' ? TOO_LARGE : messageOf(it);
    });
    webSocket.once('upgrade', ({ socket }) =>
      webSocket.once('open', () => {
        openedMs = performance.now();
        this.webSocket = webSocket;
        this.log.info(`${role} connected`, { url });
        this.watch(webSocket, socket);
        this.options.opened(webSocket, socket);
      }),
    );
    webSocket.once('close', (code, reason) => {
      const wasOpen = this.webSocket === webSocket;
      this.webSocket = this.attempt = undefined;
      clearTimeout(this.timer);
      if (this.stopped) return;
      const cause = error ?? `closed with code ${code} ${reason.toString()}`.trim();
      if (wasOpen) this.log.warn(`${role} disconnected`, { url, cause });
      else if (cause !== this.cause) this.log.warn(`cannot reach the ${role}`, { url, cause });
      this.cause = cause;
      if (wasOpen) this.options.closed(code, cause);

      const served = this.options.progress() > progressBefore || performance.now() - openedMs > BACKOFF.maxMs;
      this.failures = wasOpen && served ? 1 : this.failures + 1;
      this.timer = setTimeout(() => this.connect(), backoffMs(BACKOFF, this.failures, Math.random));
    });
  }

  /** Ends the present connection, so that a new one is made. */
  drop(cause: string): void {
    this.webSocket?.emit('error', new Error(cause));
    this.webSocket?.terminate();
  }

  async close(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    const { attempt } = this;
    if (!attempt) return;
    attempt.resume();
    attempt.close(1000);
    await new Promise((resolve) => attempt.once('close', resolve));
  }

  private dial(url: string): WebSocket {
    const { maxMessageBytes, maxBufferBytes } = this.settings;
    // `ws` refuses a server's choice among subprotocols that it was not told of.
    const { 'sec-websocket-protocol': protocols, ...headers } = Object.fromEntries(this.options.headers);
    return new WebSocket(url, protocols?.split(/\s*,\s*/), {
      headers,
      handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
      closeTimeout: CLOSE_TIMEOUT_MS,
      perMessageDeflate: false,
      // `ws` ends the connection over a bad frame, which a source that replays would send again for ever.
      // So whatever fits in memory is read, and the relay sets it aside.
      maxPayload: Math.min(Math.max(maxMessageBytes, maxBufferBytes / 2), MAX_PAYLOAD_BYTES),
      skipUTF8Validation: true,
    } as ClientOptions);
  }

  private watch(webSocket: WebSocket, socket: Socket): void {
    let readBytes = -1;
    this.timer = setInterval(() => {
      if (webSocket.isPaused) {
        // It sees no pongs, and none of the server's pings: a pong unasked shows that it is alive.
        readBytes = -1;
        return webSocket.pong();
      }
      if (socket.bytesRead === readBytes) return this.drop('no answer to a ping');
      readBytes = socket.bytesRead;
      this.options.ping(webSocket);
    }, this.settings.pingIntervalMs);
  }
}
