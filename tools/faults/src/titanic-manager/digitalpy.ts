import { Child, programPath, PYZMQ, until } from '@evenkeel/testing';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Push, Subscriber } from 'zeromq';
import type { Instance } from '../instance';
import { pick, type Rig } from '../rig';
import { closing, listen, Load, SENDS_AT_ONCE } from './load';

/** Its results are published until they are acknowledged. Those of the flow `Once` are not. */
export const DURABLE_FLOW = 'Durable';

const ASK_AFTER_MS = 3000;
/** A frame that is sent this soon after a kill may still go into the dead process's connection. */
const KILL_BLUR_MS = 1000;

export type Addresses = Record<'intake' | 'dispatch' | 'pull' | 'pub', string>;

interface Work {
  isCommitted: boolean;
  published: () => void;
}

const bodyOf = (index: number): string => `~${index}`.padEnd(20 + (index % 400), '~');
const flowOf = (index: number): string => (index % 2 ? DURABLE_FLOW : 'Once');

/** Three pyzmq processes, which get killed and frozen. */
function startWorkers(rig: Rig, at: Addresses, onGiven: (id: string) => void): void {
  const script = fileURLToPath(new URL('worker.py', import.meta.url));
  const start = (): Child => {
    const child = new Child(programPath(PYZMQ), [script, at.dispatch, at.pull, rig.random()], { onStdout: () => {} });
    createInterface(child.process.stdout!).on('line', onGiven);
    return child;
  };
  const workers = [start(), start(), start()];
  rig.fault('kill -9 of a worker', async (lasting) => {
    await workers.shift()!.kill();
    await lasting();
    workers.push(start());
  });
  rig.fault('SIGSTOP of a worker', async (lasting, random) => {
    const { process } = pick(workers, random);
    process.kill('SIGSTOP');
    await lasting();
    process.kill('SIGCONT');
  });
}

/** Work from `--intake` to its published result. A worker is given only what is committed. */
export async function digitalPyLoad(rig: Rig, manager: Instance, at: Addresses, perSecond: number): Promise<Load> {
  const open = new Map<number, Work>();
  const [intake, receipts] = [closing(new Push(SENDS_AT_ONCE)), closing(new Push(SENDS_AT_ONCE))];
  intake.connect(at.intake);
  receipts.connect(at.pull);
  startWorkers(rig, at, (id) => Object.assign(open.get(Number(id)) ?? {}, { isCommitted: true }));

  /** For each of the latest results, how many kills there had been when its work was sent. */
  const killsBefore = new Uint16Array(2 ** 16);
  const subscriber = new Subscriber({ receiveHighWaterMark: 0 });
  subscriber.subscribe(`${DURABLE_FLOW}~`, 'Once~');
  listen(subscriber, at.pub, ([frame]) => {
    const text = String(frame);
    const index = Number(text.split('~', 6)[5]);
    const flow = flowOf(index);
    if (text !== `${flow}~~~~done~${index}~${bodyOf(index)}`) rig.violation('wrong', `published: ${text.slice(0, 60)}`);
    if (flow === DURABLE_FLOW && !receipts.closed) void receipts.send(`${flow}~~~~received~${index}~`);
    const work = open.get(index);
    open.delete(index);
    if (work) work.published();
    else if (flow !== DURABLE_FLOW && killsBefore[index % killsBefore.length] === manager.killedAtMs.length)
      rig.violation('repeated', `the result of ${index} was published twice with no crash between`);
  });
  await until(async () => (await manager.service.json<{ workers: number }>('/stats')).workers === 3);

  const stateOf = async (index: number): Promise<string | undefined> => {
    const response = await manager.service.fetch(`/requests/${index}`);
    const { state } = (await response.json()) as { state?: string };
    return response.status === 404 ? 'unknown' : state;
  };

  let asking: Promise<unknown> = Promise.resolve();
  return new Load(rig, 'DigitalPy messages', perSecond, async (index) => {
    const work: Work = { isCommitted: false, published: () => {} };
    const published = new Promise<true>((resolve) => (work.published = () => resolve(true)));
    const sinceMs = performance.now() - KILL_BLUR_MS;
    open.set(index, work);
    killsBefore[index % killsBefore.length] = manager.killedAtMs.length;
    const send = (): Promise<void> =>
      intake.send(`${flowOf(index)}~~Subject~Echo~DoEcho~${index}~${bodyOf(index)}`).catch(() => undefined);
    await send();

    while (!(await Promise.race([published, sleep(ASK_AFTER_MS, false)]))) {
      const { isCommitted } = work;
      const answer = asking.then(() => (open.has(index) ? stateOf(index) : undefined)).catch(() => undefined);
      asking = answer;
      const state = await answer;
      const hasCrashed = manager.killedAtMs.some((atMs) => atMs > sinceMs);
      if (state === 'dead') throw new Error('it is healthy, and is a dead letter');
      if (state === 'unknown' && isCommitted) throw new Error('it was committed, and is gone');
      // A crash loses what is in a socket buffer: work that is then sent again, and results that need no receipt.
      if (state === 'unknown' && hasCrashed) await send();
      if (state === 'processed' && hasCrashed && isCommitted && flowOf(index) !== DURABLE_FLOW) break;
      work.isCommitted ||= state !== undefined && state !== 'unknown';
    }
    return true;
  });
}
