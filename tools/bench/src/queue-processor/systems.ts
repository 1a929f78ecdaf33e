import { Child, onCleanUp, REDIS, RedisServer, startService, until } from '@evenkeel/testing';
import type { Program, RunningService } from '@evenkeel/testing';
import BeeQueue from 'bee-queue';
import { Queue as BullQueue } from 'bullmq';
import { fileURLToPath } from 'node:url';
import { Producer, Worker } from '../clients';
import { messageOf, type Receiver } from './receiver';

export const QUEUES = 100;
const BATCH = 1000;
const IN_FLIGHT = 100;

/** Stores messages `from` up to `to`. */
export type Send = (from: number, to: number) => Promise<unknown>;

/** A queue that is running, and delivering to a receiver. */
export interface System {
  send: Send;
  /** Whether every message has been acknowledged in the store. */
  isDrained(): Promise<boolean>;
}

export interface Setup {
  name: string;
  needs: Program[];
  /** Starts the store, and returns the flags that point to it. */
  start(): Promise<(string | number)[]>;
}

export const ON_REDIS: Setup = {
  name: 'Redis',
  needs: [REDIS],
  start: async () => ['--redis-url', (await RedisServer.start()).url],
};
export const ON_SQLITE: Setup = { name: 'SQLite', needs: [], start: () => Promise.resolve([]) };
export const STORES = [ON_REDIS, ON_SQLITE];

const numbers = (from: number, to: number): number[] => Array.from({ length: to - from }, (_, index) => from + index);

/** One batch at a time, as order demands. */
export async function sendAll(send: Send, from: number, to: number): Promise<void> {
  for (let at = from; at < to; at += BATCH) await send(at, Math.min(at + BATCH, to));
}

export function senderTo({ url }: RunningService, queues: number): Send {
  const producer = new Producer<string>({ url });
  return (from, to) => Promise.all(numbers(from, to).map((n) => producer.send(`queue-${n % queues}`, messageOf(n))));
}

const isDrained = async (service: RunningService): Promise<boolean> =>
  (await service.json<{ backlog: number }>('/stats')).backlog === 0;

export async function startOurs(
  setup: Setup,
  way: 'print' | 'pull' | 'webhook',
  receiver: Receiver,
  pace = 'none',
): Promise<System> {
  const deliver = way === 'webhook' ? await receiver.serve() : way;
  const flags = [...(await setup.start()), '--pace', pace, '--deliver', deliver];
  const service = await startService('queue-processor', flags, { onStdout: receiver.onStdout });
  if (way === 'pull') {
    const worker = new Worker<string>(({ body }) => receiver.take(body), { url: service.url, concurrency: IN_FLIGHT });
    onCleanUp(() => worker.stop());
  }
  return { send: senderTo(service, QUEUES), isDrained: () => isDrained(service) };
}

/** Runs a role of peer.ts in a process of its own, as our service has one. */
export async function startPeer(args: (string | number)[], receiver?: Receiver): Promise<void> {
  const file = fileURLToPath(new URL('peer.ts', import.meta.url));
  const child = new Child(process.execPath, ['--import', 'tsx', file, ...args], { onStdout: receiver?.onStdout });
  await until(() => child.hasExited || child.stderr.includes('ready'));
  if (child.hasExited) throw new Error(child.stderr);
}

export function bullQueue(port: number): BullQueue {
  const queue = new BullQueue('bench', { connection: { host: '127.0.0.1', port } });
  onCleanUp(() => queue.close());
  return queue;
}

export async function startBull(receiver: Receiver, options: (string | number)[] = []): Promise<System> {
  const { port } = await RedisServer.start();
  await startPeer(['bullmq', '--redis', port, ...options], receiver);
  const queue = bullQueue(port);
  const opts = { removeOnComplete: true };
  return {
    send: (from, to) => queue.addBulk(numbers(from, to).map((n) => ({ name: 'm', data: messageOf(n), opts }))),
    isDrained: async () => (await queue.getJobCountByTypes('waiting', 'active')) === 0,
  };
}

export async function startBee(receiver: Receiver): Promise<System> {
  const { port } = await RedisServer.start();
  await startPeer(['bee-queue', '--redis', port], receiver);
  const redis = { host: '127.0.0.1', port };
  const queue = new BeeQueue<string>('bench', { redis, isWorker: false, getEvents: false, storeJobs: false });
  onCleanUp(() => queue.close());
  await queue.ready();
  return {
    send: (from, to) => queue.saveAll(numbers(from, to).map((n) => queue.createJob(messageOf(n)))),
    isDrained: () => queue.checkHealth().then(({ waiting, active }) => waiting + active === 0),
  };
}
