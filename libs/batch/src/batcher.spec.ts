import { setImmediate as nextTurn } from 'node:timers/promises';
import { Batcher } from './batcher';

test('one turn makes one step, and each call gets its own result', async () => {
  const steps = [];
  const batcher = new Batcher(async (items) => (steps.push(items), items.map((n) => n * 2)), { maxWeight: 10 });
  expect(await Promise.all([1, 2, 3].map((n) => batcher.add(n)))).toEqual([2, 4, 6]);
  expect(steps).toEqual([[1, 2, 3]]);
});

test('calls that come during a step wait for it, and then go together', async () => {
  const steps = [];
  let finishFirst;
  const first = new Promise((resolve) => (finishFirst = resolve));
  const batcher = new Batcher((items) => (steps.push(items), first), { maxWeight: 10 });
  for (const item of ['a', 'b', 'c']) {
    void batcher.add(item);
    await nextTurn();
  }
  expect([steps, batcher.pendingWeight]).toEqual([[['a']], 3]);
  finishFirst();
  await batcher.drain();
  expect([steps, batcher.pendingWeight]).toEqual([[['a'], ['b', 'c']], 0]);
});

test('a batch stays within its weight, a heavy item goes alone, and a failure ends only its own batch', async () => {
  const steps = [];
  const step = async (items) => {
    steps.push(items);
    if (items.includes(9)) throw new Error('too heavy');
  };
  const batcher = new Batcher(step, { maxWeight: 5, weigh: (n) => n });
  const outcomes = await Promise.allSettled([2, 3, 1, 9, 4].map((n) => batcher.add(n)));
  expect(steps).toEqual([[2, 3], [1], [9], [4]]);
  expect(outcomes.map(({ status }) => status === 'fulfilled')).toEqual([true, true, true, false, true]);
});

test('the next step starts before the callers of the last one go on, even when that threw at once', async () => {
  const events = [];
  const step = ([item]) => {
    events.push(`step ${item}`);
    throw new Error(item);
  };
  const batcher = new Batcher(step, { maxWeight: 1 });
  await Promise.all(['a', 'b'].map((item) => batcher.add(item).catch(() => events.push(`told ${item}`))));
  expect(events).toEqual(['step a', 'step b', 'told a', 'told b']);
});
