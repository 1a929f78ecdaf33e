import { createLog } from '@evenkeel/logging';
import { until } from '@evenkeel/testing';
import { Dispatcher } from './dispatcher';
import { Polls } from './polls';

test('leases that arrive after they may have expired are handed back, and not delivered', async () => {
  const [leaseMs, settled, carried] = [10, [], []];
  const late = [{ id: 'late', queue: 'q', messages: [{}] }];
  const dispatch = async (settlements) => {
    const askedAt = performance.now();
    settled.push(...settlements);
    await until(() => performance.now() > askedAt + leaseMs);
    return { settled: settlements.map(() => 0), granted: [late.splice(0)], expired: [], nextInMs: 1e6, pacedForMs: 0 };
  };
  const [store, tally] = [{ dispatch, onChange() {} }, { count() {} }];
  const dispatcher = new Dispatcher(store, {}, leaseMs, new Polls(), tally, createLog('test', 'silent'));
  dispatcher.couriers.push({ want: () => ({}), carry: (leases) => carried.push(...leases) });
  dispatcher.start();
  await until(() => settled.length > 0);
  await dispatcher.stop(0, 1000);
  expect([settled, carried]).toEqual([[{ lease: 'late', done: 0 }], []]);
});

test('the store hears that a call has left without waiting for its answer', async () => {
  const [leases, settled, heard] = [[{ id: 'slow', queue: 'q', turn: 1, queueTurn: 0, messages: [{}] }], [], []];
  const dispatch = async (settlements, _wants, departures) => {
    settled.push(...settlements);
    heard.push(...departures);
    return {
      settled: settlements.map(() => 0),
      granted: [leases.splice(0)],
      expired: [],
      nextInMs: 1e6,
      pacedForMs: 1e6,
    };
  };
  const [store, tally] = [{ dispatch, onChange() {} }, { count() {} }];
  const dispatcher = new Dispatcher(store, {}, 1e6, new Polls(), tally, createLog('test', 'silent'));
  const carry = ([lease], outlet) => lease && outlet.depart(lease, performance.now());
  dispatcher.couriers.push({ want: () => ({}), carry });
  jest.useFakeTimers({ doNotFake: ['setImmediate', 'nextTick', 'queueMicrotask'] });
  dispatcher.start();
  for (let ms = 0; ms < 50; ms++) {
    await new Promise(setImmediate);
    jest.advanceTimersByTime(1);
  }
  jest.useRealTimers();
  expect([heard, settled]).toMatchObject([[{ queue: 'q', turn: 1 }], []]);
  await dispatcher.stop(0, 1000);
});

test('when idle it steps on word of a change, with no timer to wait for', async () => {
  let [steps, tell] = [0];
  const dispatch = async () => {
    steps++;
    return { settled: [], granted: [[]], expired: [], nextInMs: Infinity, pacedForMs: 0 };
  };
  const store = { dispatch, onChange: (listener) => (tell = listener) };
  const dispatcher = new Dispatcher(store, {}, 1e6, new Polls(), {}, createLog('test', 'silent'));
  dispatcher.couriers.push({ want: () => ({}) });
  const stepsAfter = async (action) => {
    action();
    await new Promise(setImmediate);
    return steps;
  };
  jest.useFakeTimers({ doNotFake: ['setImmediate', 'nextTick', 'queueMicrotask'] });
  const counts = [
    await stepsAfter(() => dispatcher.start()),
    await stepsAfter(() => jest.advanceTimersByTime(4000)),
    await stepsAfter(tell),
  ];
  jest.useRealTimers();
  expect(counts).toEqual([1, 1, 2]);
  await dispatcher.stop(0, 1000);
});
