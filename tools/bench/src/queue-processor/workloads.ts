import { freePort, REDIS, RedisCluster, RedisSentinels, RedisServer, startService, until } from '@evenkeel/testing';
import type { Contender, Workload } from '../workload';
import { WRK, wrk } from '../wrk';
import { growth } from './growth';
import { pacing } from './pace';
import { messageOf, Receiver } from './receiver';
import { bullQueue, ON_REDIS, QUEUES, sendAll, startBee, startBull, startOurs, startPeer } from './systems';
import { STORES, type Setup, type System } from './systems';

const MESSAGES = 100_000;
/** These take the peers about as long. */
const PEER_MESSAGES = 30_000;
const WEBHOOKS = 10_000;

/** From the first send to the last acknowledgement, after a tenth as many to warm up. */
async function throughput(receiver: Receiver, starting: Promise<System>, count: number): Promise<number> {
  const system = await starting;
  const pass = async (from: number, to: number): Promise<void> => {
    await sendAll(system.send, from, to);
    await receiver.has(to);
    await until(() => system.isDrained());
  };
  await pass(0, count / 10);
  const began = performance.now();
  await pass(count / 10, count / 10 + count);
  return (1000 * count) / (performance.now() - began);
}

const WAYS = { print: 'to stdout', pull: 'to evenkeel/queue', webhook: 'to a webhook' };

const ours = (setup: Setup, way: keyof typeof WAYS, count = MESSAGES): Contender => ({
  name: `queue-processor on ${setup.name}, ${WAYS[way]}`,
  needs: setup.needs,
  run() {
    const receiver = new Receiver(QUEUES);
    return throughput(receiver, startOurs(setup, way, receiver), count);
  },
});

const peer = (name: string, start: (receiver: Receiver) => Promise<System>, count = PEER_MESSAGES): Contender => ({
  name,
  needs: [REDIS],
  run() {
    const receiver = new Receiver();
    return throughput(receiver, start(receiver), count);
  },
});

async function intake(url: string, countStored: () => Promise<number>): Promise<number> {
  const target = `${url}/receive-message?queue=orders&message=${messageOf(0).replaceAll(' ', '-')}`;
  const [warmUp, load] = [await wrk(target, 1), await wrk(target, 2)];
  const stored = await countStored();
  if (stored < warmUp.requests + load.requests) throw new Error(`only ${stored} answered messages were stored`);
  return load.perSecond;
}

const ourIntake = (setup: Setup): Contender => ({
  name: `queue-processor on ${setup.name}`,
  needs: [WRK, ...setup.needs],
  async run() {
    const service = await startService('queue-processor', await setup.start());
    const backlog = async (): Promise<number> => (await service.json<{ backlog: number }>('/stats')).backlog;
    // One may have been printed since the backlog was read, and not yet have reached us.
    return intake(service.url, async () => (await backlog()) + service.lines.length + 1);
  },
});

const bullIntake: Contender = {
  name: "BullMQ's add behind Fastify",
  needs: [WRK, REDIS],
  async run() {
    const [redis, port] = [await RedisServer.start(), await freePort()];
    await startPeer(['intake', '--redis', redis.port, '--port', port]);
    return intake(`http://127.0.0.1:${port}`, () => bullQueue(redis.port).getWaitingCount());
  },
};

const bareIntake: Contender = {
  name: 'Bare node:http that stores nothing, the limit',
  needs: [WRK],
  async run() {
    const port = await freePort();
    await startPeer(['bare', '--port', port]);
    return intake(`http://127.0.0.1:${port}`, () => Promise.resolve(Infinity));
  },
};

const topology = (name: string, start: () => Promise<{ flags: string[] }>, ...flags: (string | number)[]): Setup => ({
  name,
  needs: [REDIS],
  start: async () => [...(await start()).flags, ...flags],
});

const TOPOLOGIES = [
  topology('Sentinel', () => RedisSentinels.start()),
  topology('Sentinel with --redis-min-replicas 1', () => RedisSentinels.start(), '--redis-min-replicas', 1),
  topology('a cluster of three', () => RedisCluster.start()),
  topology('a cluster of three with --shards 3', () => RedisCluster.start(), '--shards', 3),
];

export const workloads: Workload[] = [
  {
    name: 'End to end: 100-byte messages over 100 queues',
    unit: 'msg/s',
    better: 'higher',
    target: 3,
    ours: STORES.flatMap((setup) => [ours(setup, 'print'), ours(setup, 'pull')]),
    peers: [peer('BullMQ', startBull), peer('bee-queue', startBee)],
  },
  {
    name: 'GET /receive-message, 64 connections',
    unit: 'req/s',
    better: 'higher',
    target: 2,
    ours: STORES.map(ourIntake),
    peers: [bullIntake],
    others: [bareIntake],
  },
  {
    name: 'Webhooks to 100 queues',
    unit: 'msg/s',
    better: 'higher',
    target: 1.5,
    ours: STORES.map((setup) => ours(setup, 'webhook', WEBHOOKS)),
    peers: [peer('BullMQ with axios', async (it) => startBull(it, ['--webhook', await it.serve()]), WEBHOOKS)],
  },
  ...pacing,
  ...growth,
  {
    name: 'Set-ups, all on one machine: end to end, against one Redis',
    unit: 'msg/s',
    better: 'higher',
    ours: TOPOLOGIES.map((setup) => ours(setup, 'print')),
    peers: [ours(ON_REDIS, 'print')],
  },
];
