import { startService, tempDir, type RunningService } from '@evenkeel/testing';
import { sharedRuns } from '../shared-runs';
import type { Contender, Workload } from '../workload';
import { Receiver } from './receiver';
import { sendAll, senderTo, STORES, type Setup } from './systems';

const MESSAGES = 1_000_000;
const PER_QUEUE = 10;
const DELIVERED = 50_000;

interface Costs {
  microsPerMessage: number;
  peakMiB: number;
  startMs: number;
}

/** Fills a backlog behind a slow pace, restarts with none, and prints its first messages: each from another queue. */
async function fillAndDeliver(setup: Setup, messages: number): Promise<Costs> {
  const queues = messages / PER_QUEUE;
  const receiver = new Receiver(queues);
  const flags = [...(await setup.start()), '--data-dir', tempDir()];
  const start = (pace: string): Promise<RunningService> =>
    startService('queue-processor', [...flags, '--pace', pace], { onStdout: receiver.onStdout });

  const filling = await start('1/h');
  const began = performance.now();
  await sendAll(senderTo(filling, queues), 0, messages);
  const fillMs = performance.now() - began;
  const fillMiB = filling.residentMiB('peak');
  await filling.stop();

  const restarted = performance.now();
  const draining = await start('none');
  const startMs = performance.now() - restarted;
  await receiver.has(DELIVERED);
  const deliverMs = performance.now() - restarted - startMs;
  const delivered = receiver.times.length;
  const peakMiB = Math.max(fillMiB, draining.residentMiB('peak'));
  await draining.kill();
  return { microsPerMessage: 1000 * (fillMs / messages + deliverMs / delivered), peakMiB, startMs };
}

const largeRuns = STORES.map((setup) => sharedRuns(() => fillAndDeliver(setup, MESSAGES)));

function row(read: (large: Costs, setup: Setup) => ReturnType<Contender['run']>): Contender[] {
  return STORES.map((setup, index) => {
    const large = largeRuns[index]!();
    return {
      name: `queue-processor on ${setup.name}`,
      needs: setup.needs,
      run: async () => read(await large(), setup),
    };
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
