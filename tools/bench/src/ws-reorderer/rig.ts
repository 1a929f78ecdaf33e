import { Child, listen, startService, type RunningService } from '@evenkeel/testing';
import { createServer } from 'node:http';
import type { Socket } from 'node:net';
import { fileURLToPath } from 'node:url';
import { WebSocketServer } from 'ws';
import type { Shape } from './feed';

export interface Server {
  url: string;
  /** Of the first client. */
  socket: Promise<Socket>;
}

export async function startServer(onMessage?: (data: Buffer) => void, port = 0): Promise<Server> {
  const server = createServer();
  const socket = new Promise<Socket>((resolve) =>
    new WebSocketServer({ server, skipUTF8Validation: true }).on('connection', (webSocket, request) => {
      if (onMessage) webSocket.on('message', onMessage);
      webSocket.on('error', () => undefined);
      resolve(request.socket);
    }),
  );
  return { url: `ws://127.0.0.1:${await listen(server, port)}`, socket };
}

export function startReorderer(source: Server, { keys }: Shape, args: string[]): Promise<RunningService> {
  const order = keys > 1 ? ['--key', 'key', '--settle', '100ms'] : ['--start', '1'];
  return startService('ws-reorderer', ['--source', source.url, ...order, ...args]);
}

export type StartRelay = (source: Server, target: Server, shape: Shape) => Child | Promise<Child>;

export const reorderer: StartRelay = (source, target, shape) => startReorderer(source, shape, ['--target', target.url]);

export const usualRelay: StartRelay = (source, target) => {
  const file = fileURLToPath(new URL('usual-relay.ts', import.meta.url));
  return new Child(process.execPath, ['--import', 'tsx', file, source.url, target.url]);
};

export async function cpuMicros(service: RunningService): Promise<number> {
  const metrics = await (await service.fetch('/metrics')).text();
  return 1e6 * Number(/^process_cpu_seconds_total (\S+)/m.exec(metrics)![1]);
}
