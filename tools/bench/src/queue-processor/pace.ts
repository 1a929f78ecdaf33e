import { REDIS } from '@evenkeel/testing';
import { sharedRuns } from '../shared-runs';
import type { Contender, Workload } from '../workload';
import { Receiver } from './receiver';
import { QUEUES, sendAll, startBull, startOurs, STORES, type System } from './systems';

const PACES = [1, 100, 5000];
const WEBHOOK_PACES = [1, 100];
const SECONDS = 4;

type Start = (perSecond: number) => Promise<{ receiver: Receiver; system: System }>;

/** The rate is taken after the first second, in which the messages are still being sent. */
function errorOf(receiver: Receiver, perSecond: number): { value: number; note: string } {
  const times = receiver.times.slice(perSecond);
  const rate = (1000 * (times.length - 1)) / (times.at(-1)! - times[0]!);
  let worst = 0;
  for (let [first, last] = [0, 0]; last < times.length; last++) {
    while (times[last]! - times[first]! >= 100) first++;
    worst = Math.max(worst, last - first + 1);
  }
  return { value: 100 * Math.abs(rate / perSecond - 1), note: `at most ${worst} in 100 ms` };
}

/** The paces run side by side, each on a system of its own, since the two slow ones mostly wait. */
function contenderAt(
  name: string,
  needs: Contender['needs'],
  paces: number[],
  start: Start,
): (index: number) => Contender {
  const reader = sharedRuns(async () => {
    const started = await Promise.all(paces.map(start));
    const measuring = started.map(async ({ receiver, system }, index) => {
      const count = SECONDS * paces[index]! + 1;
      await sendAll(system.send, 0, count);
      await receiver.has(count);
      return errorOf(receiver, paces[index]!);
    });
    return Promise.all(measuring);
  });
  return (index) => {
    const read = reader();
    return { name, needs, run: async () => (await read())[index]! };
  };
}

const ours = (way: 'print' | 'webhook', paces: number[]): ((index: number) => Contender)[] =>
  STORES.map((setup) =>
    contenderAt(`queue-processor on ${setup.name}`, setup.needs, paces, async (perSecond) => {
      const receiver = new Receiver(QUEUES);
      return { receiver, system: await startOurs(setup, way, receiver, `${perSecond}/s`) };
    }),
  );
const [printing, posting] = [ours('print', PACES), ours('webhook', WEBHOOK_PACES)];

const limiter = contenderAt("BullMQ's limiter", [REDIS], PACES, async (perSecond) => {
  const receiver = new Receiver();
  return { receiver, system: await startBull(receiver, ['--per-second', perSecond]) };
});

const row = (what: string, perSecond: number): Omit<Workload, 'ours'> => ({
  name: `${what} at ${perSecond.toLocaleString('en-US')}/s: error of the rate`,
  unit: '%',
  better: 'lower',
  target: 1,
});

export const pacing: Workload[] = [
  ...PACES.map((perSecond, index) => ({
    ...row('Pace', perSecond),
    ours: printing.map((at) => at(index)),
    others: [limiter(index)],
  })),
  ...WEBHOOK_PACES.map((perSecond, index) => ({
    ...row('Pace of a webhook', perSecond),
    ours: posting.map((at) => at(index)),
  })),
];
