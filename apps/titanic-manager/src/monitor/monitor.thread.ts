import { openReader, Postgres, type Reader } from '@evenkeel/database';
import { createLog } from '@evenkeel/logging';
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { nowMs } from '../clock';
import { inspect } from './findings';
import type { ThreadData } from './monitor';
import { StallWatch } from './stall';

const { source, tickMs, logLevel, mainTickedAt, commitBeganAt, stallsTold } = workerData as ThreadData;
const port = parentPort!;
// A log of its own, since the main loop may be what has stalled.
const log = createLog('titanic-manager', logLevel);

let isStopping = false;
port.once('message', () => (isStopping = true));

const mainLoop = new StallWatch('main loop', stallsTold.subarray(0), log);
const store = new StallWatch('store', stallsTold.subarray(1), log);
const watching = setInterval(() => {
  mainLoop.check(mainTickedAt[0]!, nowMs());
  store.check(commitBeganAt[0]!, nowMs());
}, 250);

// With a query in flight, an uncaught error or a terminate() would abort the whole process. So the thread ends itself.
let reader: Reader | undefined;
try {
  reader = 'url' in source ? await Postgres.openReader(source.url) : await openReader(source.path);
  for (let reportedTick = 0; !isStopping; await sleep(tickMs)) {
    // One report for each tick of the main loop, so that none pile up behind a stall.
    if (reportedTick === mainTickedAt[0]) continue;
    reportedTick = mainTickedAt[0]!;
    port.postMessage(await inspect(reader.sql, nowMs(), 'url' in source));
  }
} catch (error) {
  log.error('the monitor failed', { error });
} finally {
  await reader?.close().catch(() => undefined);
  clearInterval(watching);
  port.close();
}
