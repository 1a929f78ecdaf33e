import { openReader, Postgres } from '@evenkeel/database';
import { createLog } from '@evenkeel/logging';
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { nowMs } from '../clock';
import { inspect } from './findings';
import type { MonitorData } from './monitor';
import { StallWatch } from './stall';

const REOPEN_MS = 500;

const { source, tickMs, logLevel, mainTickedAt, storeBusySince } = workerData as MonitorData;
const port = parentPort!;
// A log of its own, since the main loop may be what has stalled.
const log = createLog('titanic-manager', logLevel);

let isStopping = false;
port.once('message', () => (isStopping = true));

const [mainLoop, store] = [new StallWatch('main loop', log), new StallWatch('store', log)];
const watching = setInterval(() => {
  mainLoop.check(mainTickedAt[0]!, nowMs());
  store.check(storeBusySince[0]!, nowMs());
}, 250);

async function report(): Promise<void> {
  const reader = 'url' in source ? await Postgres.openReader(source.url) : await openReader(source.path);
  try {
    for (let reportedTick = 0; !isStopping; await sleep(tickMs)) {
      // One report for each tick of the main loop, so that none pile up behind a stall.
      if (reportedTick === mainTickedAt[0]) continue;
      reportedTick = mainTickedAt[0]!;
      port.postMessage(await inspect(reader.sql, nowMs(), 'url' in source));
    }
  } finally {
    await reader.close().catch(() => undefined);
  }
}

// With a query in flight, an uncaught error or a terminate() would abort the whole process. So the thread ends itself.
// It outlives a store that fails, since a stalled main loop could not start it again.
while (!isStopping) {
  await report().catch((error: unknown) => {
    log.error('the monitor cannot read the store', { error });
    return sleep(REOPEN_MS);
  });
}
clearInterval(watching);
port.close();
