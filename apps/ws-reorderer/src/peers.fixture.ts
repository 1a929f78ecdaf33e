import { listen, onCleanUp, startService, until, type Certificate, type RunningService } from '@evenkeel/testing';
import { createServer, type IncomingMessage } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { WebSocket, WebSocketServer, type ClientOptions, type ServerOptions } from 'ws';

export const range = (from: number, to: number): number[] =>
  Array.from({ length: to - from + 1 }, (_, at) => from + at);

/** A number stands for a message with that id. */
export type Sendable = number | string | Buffer | object;

export function bytesOf(message: Sendable): string | Buffer {
  if (typeof message === 'number') return `{"id":${message},"text":1234567890123456789}`;
  return typeof message === 'string' || Buffer.isBuffer(message) ? message : JSON.stringify(message);
}

export class Inbox {
  /** Text frames as strings, binary ones as buffers. */
  readonly received: (string | Buffer)[] = [];

  get ids(): unknown[] {
    return this.received.map((it) => (JSON.parse(it.toString()) as { id: unknown }).id);
  }

  async has(count: number): Promise<void> {
    await until(() => this.received.length >= count);
  }

  protected collect(webSocket: WebSocket): void {
    webSocket.on('message', (data: Buffer, binary) => this.received.push(binary ? data : data.toString()));
    webSocket.on('error', () => undefined);
  }
}

/** A WebSocket server that plays a source or a target. */
export class Peer extends Inbox {
  port = 0;
  url = '';
  readonly connections: { webSocket: WebSocket; request: IncomingMessage }[] = [];
  onConnection: ((webSocket: WebSocket) => void) | undefined;

  static async start({ port, tls, ...options }: ServerOptions & { tls?: Certificate } = {}): Promise<Peer> {
    const peer = new Peer();
    const server = tls ? createTlsServer(tls) : createServer();
    new WebSocketServer({ ...options, server }).on('connection', (webSocket, request) => {
      peer.connections.push({ webSocket, request });
      peer.collect(webSocket);
      peer.onConnection?.(webSocket);
    });
    peer.port = await listen(server, port);
    peer.url = `${tls ? 'wss' : 'ws'}://127.0.0.1:${peer.port}`;
    return peer;
  }

  get webSocket(): WebSocket {
    return this.connections.at(-1)!.webSocket;
  }

  async connected(times = 1): Promise<void> {
    await until(() => this.connections.length >= times);
  }

  /** To every open connection. */
  send(messages: Sendable[]): void {
    for (const { webSocket } of this.connections) for (const message of messages) webSocket.send(bytesOf(message));
  }

  async reconnect(): Promise<void> {
    const times = this.connections.length + 1;
    this.webSocket.close();
    await this.connected(times);
  }
}

export class Subscriber extends Inbox {
  readonly webSocket: WebSocket;
  readonly closed: Promise<{ code: number; reason: string }>;
  /** The status of the answer to the upgrade. */
  readonly status: Promise<number | undefined>;

  constructor({ url }: RunningService, query = '', options: ClientOptions = {}) {
    super();
    const webSocket = (this.webSocket = new WebSocket(`${url.replace('http', 'ws')}/ordered${query}`, options));
    this.collect(webSocket);
    this.closed = new Promise((end) => webSocket.on('close', (code, reason) => end({ code, reason: String(reason) })));
    this.status = new Promise((resolve) => {
      webSocket.on('open', () => resolve(101));
      webSocket.on('unexpected-response', (_request, response) => resolve(response.statusCode));
    });
    onCleanUp(() => webSocket.terminate());
  }
}

export type Stats = Record<string, number>;

/** Waits until `/stats` has these values, and checks that every message is accounted for once. */
export async function statsReach(service: RunningService, expected: object): Promise<Stats> {
  const stats = await until(async () => {
    const current = await service.json<Stats>('/stats');
    expect(current).toMatchObject(expected);
    return current;
  });
  const counts = ['forwarded', 'buffered', 'duplicates', 'setAside', 'ignored'].map((name) => stats[name]!);
  expect(counts.reduce((sum, count) => sum + count)).toBe(stats.received);
  return stats;
}

export async function startRelay(
  args: (string | number)[],
  targetOptions?: ServerOptions,
): Promise<{ source: Peer; target: Peer; service: RunningService }> {
  const [source, target] = [await Peer.start(), await Peer.start(targetOptions)];
  const service = await startService('ws-reorderer', ['--source', source.url, '--target', target.url, ...args]);
  await Promise.all([source.connected(), target.connected()]);
  return { source, target, service };
}
