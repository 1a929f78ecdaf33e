import { TitanicClient, TitanicWorker } from '@evenkeel/client/titanic';
import type { Log } from '@evenkeel/logging';
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

const SERVICE = 'thumbnails';
const REQUEST_EVERY_MS = 500;
const MAX_WORK_MS = 600;
const FAIL_ONE_IN = 20;

/** A client, and a worker that sometimes fails. The DigitalPy sockets are left free for the user's own peers. */
export function submitAndWork(broker: string, log: Log): void {
  new TitanicWorker(
    SERVICE,
    async ({ body }) => {
      await sleep(randomInt(MAX_WORK_MS));
      if (randomInt(FAIL_ONE_IN) === 0) throw new Error('the demo worker failed on purpose');
      return `small-${body.toString()}`;
    },
    { broker, concurrency: 4 },
  );

  const client = new TitanicClient({ broker });
  let count = 0;
  setInterval(() => {
    client.request(SERVICE, `photo-${++count}.jpg`).catch((error: unknown) => log.warn('demo work failed', { error }));
  }, REQUEST_EVERY_MS);
}
