import type { Log } from '@evenkeel/logging';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { WebSocketServer } from 'ws';

const MESSAGE_EVERY_MS = 20;
const MAX_DELAY_MS = 300;
const LOSE_ONE_IN = 1500;
const REPEAT_ONE_IN = 100;
const REPORT_EVERY = 1000;
const FIRST_REPORT = 50;

/** A raw feed that delays each message at random, and now and then repeats or loses one. */
export async function serveRawFeed(host: string, port: number): Promise<void> {
  const server = new WebSocketServer({ host, port });
  await once(server, 'listening');
  server.on('connection', (socket) => socket.on('error', () => socket.terminate()));

  let id = 0;
  setInterval(() => {
    const message = JSON.stringify({ id: ++id, text: randomInt(10_000) });
    const copies = id % LOSE_ONE_IN === 0 ? 0 : id % REPEAT_ONE_IN === 0 ? 2 : 1;
    for (const socket of server.clients) {
      for (let copy = 0; copy < copies; copy++) setTimeout(() => socket.send(message), randomInt(MAX_DELAY_MS));
    }
  }, MESSAGE_EVERY_MS);
}

/** The far end: checks that the ids on each connection only ever rise. */
export async function serveOrderChecker(host: string, port: number, log: Log): Promise<void> {
  const server = new WebSocketServer({ host, port });
  await once(server, 'listening');

  let inOrder = 0;
  server.on('connection', (socket) => {
    let lastId = -Infinity;
    socket.on('error', () => socket.terminate());
    socket.on('message', (bytes: Buffer) => {
      const id = Number(/"id": *(\d+)/.exec(bytes.toString())?.[1]);
      if (!(id > lastId)) return log.error('the ordered server got a message out of order', { id, lastId });
      lastId = id;
      if (++inOrder % REPORT_EVERY === FIRST_REPORT) log.info('the ordered server checked the order', { inOrder });
    });
  });
}
