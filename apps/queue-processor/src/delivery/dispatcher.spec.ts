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
