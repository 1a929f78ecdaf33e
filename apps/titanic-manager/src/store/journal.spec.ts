import { createLog } from '@evenkeel/logging';
import { until } from '@evenkeel/testing';
import { nowMs } from '../clock';
import { Journal } from './journal';

test.each(['commit', 'task'])('the store counts as busy for as long as a %s hangs', async (hanging) => {
  let release;
  const run = async (what) => what === hanging && new Promise((resolve) => (release = resolve));
  const journal = new Journal(() => run('commit').then(() => undefined), createLog('test', 'silent'));
  const { stopwatch } = journal;
  void journal.between(() => run('task'));
  await until(() => release);
  const [since] = stopwatch.busySince;
  expect(since).toBeGreaterThan(0);

  await until(() => nowMs() > since);
  await expect(stopwatch.time(() => Promise.reject(new Error('a later call')))).rejects.toThrow('a later call');
  expect(stopwatch.busySince[0]).toBe(since);

  release();
  await until(() => stopwatch.busySince[0] === 0);
});
