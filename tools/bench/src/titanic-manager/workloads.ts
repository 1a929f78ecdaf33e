import { POSTGRES } from '@evenkeel/testing';
import { sharedRuns } from '../shared-runs';
import type { Contender, Workload } from '../workload';
import { NATS, natsThroughput, RABBITMQ, rabbitThroughput } from './brokers';
import {
  batchedThroughput,
  digitalPyThroughput,
  plainThroughput,
  startDigitalPyFace,
  startRelay,
  withBacklog,
  type Backlogged,
} from './runs';

const OURS = 'titanic-manager';
const RATE = { unit: 'msg/s', better: 'higher' } as const;

const nats: Contender = {
  name: 'NATS JetStream, which does not sync',
  needs: [NATS],
  run: () => natsThroughput(100_000),
};

/** Storing a million messages takes a while, so each time gives a figure to three rows. */
const millions = sharedRuns(() => withBacklog(1_000_000));

function ofMillion(figure: keyof Backlogged): Contender {
  const million = millions();
  return { name: `${OURS}, 1,000,000 waiting`, run: async () => (await million())[figure] };
}

export const workloads: Workload[] = [
  {
    name: 'Submit, confirm, dispatch and acknowledge 256 bytes with evenkeel/titanic, 1,024 in flight',
    ...RATE,
    ours: [{ name: OURS, run: () => batchedThroughput({ count: 300_000 }) }],
    peers: [
      { name: 'RabbitMQ quorum queue with confirms', needs: [RABBITMQ], run: () => rabbitThroughput(100_000) },
      nats,
    ],
    target: 2,
  },
  {
    name: 'The same in plain Titanic and Majordomo frames, 16 workers',
    ...RATE,
    ours: [{ name: OURS, run: () => plainThroughput(100_000, 'manager') }],
    peers: [nats],
    others: [
      { name: 'A broker in Node with no storage, the limit', run: () => plainThroughput(60_000, 'bare broker') },
    ],
    target: 0.5,
  },
  {
    name: 'DigitalPy frames from intake to published result, 1,024 in flight',
    ...RATE,
    ours: [{ name: `${OURS} --prefetch 256`, run: () => digitalPyThroughput(startDigitalPyFace, 80_000) }],
    peers: [{ name: 'A ZeroMQ relay in Node with no storage', run: () => digitalPyThroughput(startRelay, 100_000) }],
    others: [{ name: `${OURS} --prefetch 4`, run: () => digitalPyThroughput(() => startDigitalPyFace(4), 40_000) }],
    target: 0.4,
  },
  {
    name: 'Other loads with evenkeel/titanic',
    ...RATE,
    ours: [
      { name: 'Replies stored, pushed and closed', run: () => batchedThroughput({ count: 50_000, call: 'request' }) },
      {
        name: 'One request and reply at a time',
        run: () => batchedThroughput({ count: 2000, call: 'request', inFlight: 1 }),
      },
      { name: '64 KiB messages', run: () => batchedThroughput({ count: 2500, bytes: 65_536 }) },
    ],
  },
  {
    name: 'The first workload on PostgreSQL',
    ...RATE,
    ours: [
      { name: 'One manager', needs: [POSTGRES], run: () => batchedThroughput({ count: 30_000, onPostgres: 1 }) },
      { name: 'Two managers', needs: [POSTGRES], run: () => batchedThroughput({ count: 30_000, onPostgres: 2 }) },
    ],
    peers: [{ name: 'One manager on SQLite', run: () => batchedThroughput({ count: 100_000 }) }],
  },
  {
    name: 'Growth: time for each message of a backlog',
    unit: 'µs',
    better: 'lower',
    ours: [ofMillion('microsecondsEach')],
    peers: [{ name: `${OURS}, 100,000 waiting`, run: async () => (await withBacklog(100_000)).microsecondsEach }],
    target: 1.5,
  },
  { name: 'Growth: peak memory', unit: 'MiB', better: 'lower', ours: [ofMillion('peakMiB')], target: 300 },
  { name: 'Growth: start after kill -9', unit: 'ms', better: 'lower', ours: [ofMillion('startMs')], target: 2000 },
];
