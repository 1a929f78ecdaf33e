import { REDIS } from '@evenkeel/testing';
import type { Workload } from '../workload';
import type { Shape } from './feed';
import { reorderer, startReorderer, startServer, usualRelay } from './rig';
import {
  cpuPerDelivery,
  cpuPerMessage,
  delayP99Ms,
  redisThroughput,
  residentWhenFullMiB,
  SMALL,
  throughput,
} from './runs';

const [OURS, USUAL] = ['ws-reorderer', 'The usual relay (ws, JSON.parse, a map)'];
const BOOKS: Shape = { keys: 1, bytes: 4096 };

const relaying = (name: string, shape: Shape, count: number, target: number): Workload => ({
  name,
  unit: 'msg/s',
  better: 'higher',
  ours: [{ name: OURS, run: () => throughput(reorderer, shape, count) }],
  peers: [{ name: USUAL, run: () => throughput(usualRelay, shape, count) }],
  target,
});

async function startUpMs(): Promise<number> {
  const source = await startServer();
  const startedMs = performance.now();
  await startReorderer(source, SMALL, []);
  await source.socket;
  return performance.now() - startedMs;
}

export const workloads: Workload[] = [
  relaying('Relay 100-byte messages, shuffled in windows of 64', SMALL, 640_000, 3),
  relaying('Relay the same over 1,000 keys', { ...SMALL, keys: 1000 }, 640_000, 3),
  relaying('Relay 4 KiB order books', BOOKS, 32_000, 1.5),
  {
    name: 'p99 delay from source to target at 10,000/s, in order',
    unit: 'ms',
    better: 'lower',
    ours: [{ name: OURS, run: () => delayP99Ms(reorderer) }],
    peers: [{ name: USUAL, run: () => delayP99Ms(usualRelay) }],
    target: 1.25,
  },
  {
    name: 'Growth: CPU per message, by keys',
    unit: 'µs',
    better: 'lower',
    ours: [{ name: '100,000 keys', run: () => cpuPerMessage(100_000, 1_200_000) }],
    peers: [{ name: '10,000 keys', run: () => cpuPerMessage(10_000, 1_200_000) }],
    target: 1.5,
  },
  {
    name: 'Growth: CPU per delivered message, by subscribers',
    unit: 'µs',
    better: 'lower',
    ours: [{ name: '1,000 subscribers', run: () => cpuPerDelivery(1000) }],
    peers: [{ name: '100 subscribers', run: () => cpuPerDelivery(100) }],
    target: 1.5,
  },
  {
    name: 'Resident memory with the target away and the 256 MiB buffer full',
    unit: 'MiB',
    better: 'lower',
    ours: [
      { name: '100-byte messages', run: () => residentWhenFullMiB(SMALL) },
      { name: '4 KiB order books', run: () => residentWhenFullMiB(BOOKS) },
      { name: '4 KiB order books behind a gap', run: () => residentWhenFullMiB(BOOKS, true) },
    ],
    target: 256 + 150,
  },
  { name: 'Start-up', unit: 'ms', better: 'lower', ours: [{ name: OURS, run: startUpMs }], target: 2000 },
  {
    name: '100-byte messages to a Redis Stream (appendfsync always)',
    unit: 'msg/s',
    better: 'higher',
    ours: [
      { name: 'One instance', needs: [REDIS], run: () => redisThroughput(1, 160_000) },
      { name: 'Two instances on one feed', needs: [REDIS], run: () => redisThroughput(2, 160_000) },
    ],
    peers: [{ name: 'One instance to a WebSocket target', run: () => throughput(reorderer, SMALL, 160_000) }],
  },
];
