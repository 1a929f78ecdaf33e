import { redact, type Log } from '@evenkeel/logging';
import type { Socket } from 'node:net';
import type { WebSocket } from 'ws';
import { Link } from '../link';
import type { Arrival, Line } from '../sequencing/message';
import type { Sequence } from '../sequencing/sequence';
import type { Settings } from '../settings';
import { LONGEST_STEP_MS, type Clock } from './clock';
import { urlWithCursor, withCursor } from './cursor-text';

export interface Intake {
  readonly clock: Clock;
  readonly waitClock: Clock;
  /** Where the feed should resume. */
  position(): Sequence | undefined;
  /** Grows with each message that is new. */
  progress(): number;
  receive(data: Buffer, binary: boolean, arrival: Arrival): void;
  reconnecting(source: string, cause: string): void;
}

const PROBE_MS = 0.8 * LONGEST_STEP_MS;

let linesOpened = 0;

/** One raw feed: subscribes on each connect, keeps it alive, and hands on its frames. */
export class Source {
  readonly link: Link;

  private connections = 0;
  private heardMs = 0;
  private probedMs = 0;

  constructor(
    url: string,
    readonly index: number,
    private readonly settings: Settings,
    private readonly intake: Intake,
    log: Log,
  ) {
    this.link = new Link(
      {
        role: 'source',
        url: () => urlWithCursor(url, intake.position()),
        headers: settings.sourceHeader,
        progress: () => intake.progress(),
        ping: (webSocket) => webSocket.ping(),
        opened: (webSocket, socket) => this.read(webSocket, socket),
        closed: (_code, cause) => intake.reconnecting(redact(url), cause),
      },
      settings,
      log,
    );
  }

  tick(nowMs: number): void {
    if (nowMs - this.heardMs >= this.settings.idleTimeoutMs) this.link.drop('no message within --idle-timeout');
  }

  /** Has a source that is quiet show that it is still there. */
  probe(nowMs: number): void {
    if (nowMs - Math.max(this.heardMs, this.probedMs) < PROBE_MS) return;
    this.probedMs = nowMs;
    this.link.webSocket?.ping();
  }

  private read(webSocket: WebSocket, socket: Socket): void {
    const { intake } = this;
    const { subscribe, keepalive, keepaliveIntervalMs } = this.settings;
    const line: Line = { source: this.index, serial: ++linesOpened, reconnected: this.connections++ > 0 };
    const arrive = (receivedMs: number): Arrival => ({ line, receivedMs, atMs: intake.waitClock.read(receivedMs) });
    this.heardMs = intake.clock.read();
    intake.waitClock.skip();
    let arrival = arrive(performance.now());
    // Ahead of the listener that parses the chunk, so that the clock is read once for all of its frames.
    socket.prependListener('data', () => (arrival = arrive(performance.now())));
    webSocket.on('message', (data, binary) => {
      this.heardMs = intake.clock.lastMs;
      intake.receive(data as Buffer, binary, arrival);
    });
    if (intake.clock.stopped) webSocket.pause();

    for (const text of subscribe) webSocket.send(withCursor(text, intake.position()));
    if (keepalive === undefined) return;
    const timer = setInterval(() => webSocket.send(keepalive), keepaliveIntervalMs);
    webSocket.once('close', () => clearInterval(timer));
  }
}
