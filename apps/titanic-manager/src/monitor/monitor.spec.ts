import { createLog } from '@evenkeel/logging';
import { onCleanUp, until } from '@evenkeel/testing';
import { Monitor } from './monitor';
import { StallWatch } from './stall';

function capturedLog() {
  const lines = [];
  return [createLog('test', 'info', { write: (line) => lines.push(JSON.parse(line)) }), lines];
}

test('a monitor thread that dies is started again', async () => {
  const script = `import { parentPort } from 'node:worker_threads'; parentPort.postMessage({}); throw new Error('boom');`;
  const [log, lines] = capturedLog();
  const reports = [];
  const monitor = new Monitor(new URL(`data:text/javascript,${script}`), {}, (findings) => reports.push(findings), log);
  onCleanUp(() => monitor.stop());
  monitor.start();
  await until(() => reports.length >= 2);
  expect(lines.slice(0, 2).map(({ msg }) => msg)).toEqual(['the monitor failed', 'restarting the monitor']);
});

test('a stall is told once, and so is its end', () => {
  const [log, lines] = capturedLog();
  const watch = new StallWatch('store', log);
  for (const [busySince, now] of [
    [0, 9000],
    [9000, 14_000],
    [9000, 14_001],
    [9000, 20_000],
    [0, 21_000],
  ])
    watch.check(busySince, now);
  expect(lines).toMatchObject([{ msg: 'stalled', part: 'store', forMs: 5001 }, { msg: 'moving again' }]);
});
