import { oncePerTurn } from '@evenkeel/batch';
import axios from 'axios';
import BeeQueue from 'bee-queue';
import { Queue, Worker } from 'bullmq';
import fastify from 'fastify';
import { once } from 'node:events';
import { Agent, createServer } from 'node:http';
import { parseArgs } from 'node:util';

const CONCURRENCY = 100;

const text = { type: 'string' } as const;
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { redis: text, webhook: text, 'per-second': text, port: text },
});
const connection = { host: '127.0.0.1', port: Number(values.redis) };

let lines = '';
const flush = oncePerTurn(() => {
  process.stdout.write(lines);
  lines = '';
});
const http = axios.create({
  httpAgent: new Agent({ keepAlive: true }),
  maxRedirects: 0,
  proxy: false,
  timeout: 30_000,
});

async function deliver({ data }: { data: string }): Promise<void> {
  if (values.webhook)
    return void (await http.post(values.webhook, data, { headers: { 'content-type': 'text/plain' } }));
  lines += `${data}\n`;
  flush();
}

const roles: Record<string, () => Promise<unknown>> = {
  bullmq() {
    const limiter = values['per-second'] ? { max: Number(values['per-second']), duration: 1000 } : undefined;
    return new Worker('bench', deliver, { connection, concurrency: CONCURRENCY, limiter }).waitUntilReady();
  },
  'bee-queue'() {
    const quiet = { getEvents: false, sendEvents: false, storeJobs: false, removeOnSuccess: true };
    const queue = new BeeQueue<string>('bench', { redis: connection, ...quiet });
    queue.process(CONCURRENCY, deliver);
    return queue.ready();
  },
  bare() {
    const server = createServer((_request, response) => response.end('{"id":"0"}'));
    return once(server.listen(Number(values.port), '127.0.0.1'), 'listening');
  },
  intake() {
    const queue = new Queue('bench', { connection });
    return fastify()
      .get<{ Querystring: { message: string } }>('/receive-message', async ({ query }) => ({
        id: (await queue.add('m', query.message)).id,
      }))
      .listen({ host: '127.0.0.1', port: Number(values.port) });
  },
};

await roles[positionals[0]!]!();
process.stderr.write('ready\n');
