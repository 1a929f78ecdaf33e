import { wire } from '@evenkeel/client/titanic';
import { readSettings } from '@evenkeel/config';
import { createLog } from '@evenkeel/logging';
import { onCleanUp, tempDir, until } from '@evenkeel/testing';
import { statSync } from 'node:fs';
import { Broker } from './broker';
import { Message } from './core/message';
import { Worker } from './core/worker';
import { Requests } from './requests';
import { command } from './settings';
import { openStore } from './store/source';

async function openBroker(...flags) {
  const path = `${tempDir()}/titanic.db`;
  const broker = new Broker(
    await openStore({ path }),
    readSettings(command, flags).settings,
    createLog('test', 'silent'),
  );
  await broker.open();
  onCleanUp(() => broker.journal.close().then(() => broker.store.close()));
  const requests = new Requests(broker);
  const submit = (count, bytes = 256) => {
    const submissions = Array.from({ length: count }, () => ({
      id: wire.newId(),
      service: 'a',
      body: wire.pack([Buffer.alloc(bytes)]),
      keepsReply: false,
    }));
    return new Promise((resolve) => requests.submit(submissions, resolve));
  };
  const seqs = [];
  const startWorker = () => {
    const worker = new (class extends Worker {
      capacity = 100;
      deliver({ message }) {
        seqs.push(message.seq);
        broker.complete(message);
      }
    })(broker.lanes.ofKey('service:a').pool);
    broker.dispatcher.join(worker);
    return worker;
  };
  return { broker, path, submit, startWorker, seqs };
}

test('a backlog stays on disk, and comes out oldest first while more arrives', async () => {
  const { broker, submit, startWorker, seqs } = await openBroker();
  await submit(10_000);
  expect(broker.backlog.resident.size).toBe(0);
  const worker = startWorker();
  worker.capacity = 0;
  await until(() => broker.backlog.resident.size > 0);
  await submit(1000);
  expect(broker.backlog.resident.size).toBe(4096);

  worker.capacity = 100;
  broker.dispatcher.wake(worker.pool);
  for (let round = 0; round < 10; round++) await submit(100);
  await until(() => broker.counters.processed === 12_000);
  expect(seqs.every((seq, index) => seq === seqs[0] + index)).toBe(true);
  expect([broker.backlog.resident.size, broker.backlog.size]).toEqual([0, 0]);
});

test('work is never stored as done ahead of its result, however the commits are cut', async () => {
  const { broker } = await openBroker();
  const frame = (key, id, bytes) => new Message(broker.lanes.ofKey(key), id, id && 1, Buffer.alloc(bytes), 0);
  const [work, result] = [frame('flow:a', 'id', 1), frame('publish:', null, 1)];
  await new Promise((committed) => broker.write({ inserts: [work], committed }));

  broker.write({ change: work });
  const stateBetween = broker.journal.between(async () => [work.storedState, result.storedState]);
  broker.write({ inserts: [frame('publish:', null, 9_000_000)] });
  broker.complete(work, undefined, result);
  expect(await stateBetween).toEqual(['waiting', undefined]);
  await until(() => work.storedState === 'done' && result.storedState === 'waiting');
});

test('large messages fill the window by their size', async () => {
  const { broker, submit, startWorker } = await openBroker();
  await submit(8, 4 * 1024 * 1024);
  startWorker().capacity = 0;
  await until(() => broker.backlog.resident.size > 0);
  expect(broker.backlog.resident.size).toBe(4);
});

test('a full disk refuses senders and says so, and all goes on once there is room', async () => {
  const { broker, submit, startWorker } = await openBroker();
  await submit(1);
  await broker.store.database.writeOne('PRAGMA max_page_count = 30');
  expect(await submit(1, 1_000_000)).toEqual([
    { kind: 'unavailable', detail: expect.stringContaining('disk is full') },
  ]);
  expect([broker.journal.failure, broker.backlog.size]).toEqual([expect.stringContaining('disk is full'), 1]);
  await broker.store.database.writeOne('PRAGMA max_page_count = 1000000');
  expect(await submit(1, 1_000_000)).toEqual(['stored']);
  startWorker();
  await until(() => broker.counters.processed === 2);
  expect(broker.journal.failure).toBeUndefined();
});

test('with no retention, the file and its log stop growing', async () => {
  const { broker, path, submit, startWorker } = await openBroker('--retention', '0s');
  startWorker();
  const sizeAfter = async (rounds) => {
    for (let round = 0; round < rounds; round++) {
      await submit(20, 100_000);
      await until(() => broker.backlog.size === 0);
    }
    return statSync(path).size + statSync(`${path}-wal`).size;
  };
  const settled = await sizeAfter(20);
  expect(await sizeAfter(20)).toBeLessThan(1.2 * settled);
});
