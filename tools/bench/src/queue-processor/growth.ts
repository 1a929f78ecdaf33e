import { startService, tempDir, type RunningService } from '@evenkeel/testing';
import type { Contender, Workload } from '../workload';
import { Receiver } from './receiver';
import { ON_REDIS, ON_SQLITE, sendAll, senderTo, type Setup } from './systems';

const MESSAGES = 1_000_000;
const PER_QUEUE = 10;
const DELIVERED = 50_000;

interface Costs {
  microsPerMessage: number;
  peakMiB: number;
  startMs: number;
}

/** Fills a backlog with nobody to take it, restarts, and prints its first messages: each from another queue. */
async function fillAndDeliver(setup: Setup, messages: number): Promise<Costs> {
  const queues = messages / PER_QUEUE;
  const receiver = new Receiver(queues);
  const flags = [...(await setup.start()), '--data-dir', tempDir(), '--pace', 'none'];
  const start = (deliver: string): Promise<RunningService> =>
    startService('queue-processor', [...flags, '--deliver', deliver], { onStdout: receiver.onStdout });

  const filling = await start('pull');
  const began = performance.now();
  await sendAll(senderTo(filling, queues), 0, messages);
  const fillMs = performance.now() - began;
  const fillMiB = filling.residentMiB('peak');
  await filling.stop();

  const restarted = performance.now();
  const draining = await start('print');
  const startMs = performance.now() - restarted;
  await receiver.has(DELIVERED);
  // Before the first line every queue is filed under the new --deliver, once for the whole backlog.
  const filingMs = receiver.times[0]! - restarted - startMs;
  const eachMs = (receiver.times.at(-1)! - receiver.times[0]!) / receiver.times.length;
  const peakMiB = Math.max(fillMiB, draining.residentMiB('peak'));
  await draining.kill();
  return { microsPerMessage: 1000 * ((fillMs + filingMs) / messages + eachMs), peakMiB, startMs };
}

/** The large run is slow, so the rows share it: each round's is made by the first row that needs it. */
const largeRuns = new Map<Setup, Costs[]>();

function row(read: (large: Costs, setup: Setup) => ReturnType<Contender['run']>): Contender[] {
  return [ON_REDIS, ON_SQLITE].map((setup) => {
    let round = 0;
    const run = async (): ReturnType<Contender['run']> => {
      const runs = largeRuns.get(setup) ?? [];
      largeRuns.set(setup, runs);
      return read((runs[round++] ??= await fillAndDeliver(setup, MESSAGES)), setup);
    };
    return { name: `queue-processor on ${setup.name}`, needs: setup.needs, run };
  });
}

export const growth: Workload[] = [
  {
    name: 'Growth: peak memory of the service with 1,000,000 messages in 100,000 queues',
    unit: 'MiB',
    better: 'lower',
    target: 400,
    ours: row(({ peakMiB }) => Promise.resolve(peakMiB)),
  },
  {
    name: 'Growth: start-up with that backlog',
    unit: 'ms',
    better: 'lower',
    target: 2000,
    ours: row(({ startMs }) => Promise.resolve(startMs)),
  },
  {
    name: 'Growth: cost of a message in and out, against a tenth of the messages and queues',
    unit: 'times',
    better: 'lower',
    target: 1.5,
    ours: row(async ({ microsPerMessage: large }, setup) => {
      const { microsPerMessage: small } = await fillAndDeliver(setup, MESSAGES / 10);
      return { value: large / small, note: `${large.toFixed(1)} µs against ${small.toFixed(1)} µs` };
    }),
  },
];
