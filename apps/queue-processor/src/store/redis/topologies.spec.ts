import { Producer, Worker } from '@evenkeel/client/queue';
import {
  askRedis,
  Child,
  describeWith,
  onCleanUp,
  REDIS,
  RedisCluster,
  RedisSentinels,
  until,
} from '@evenkeel/testing';
import { drained, Hook, posting, send, start } from '../../service.fixture';

const QUEUES = Array.from({ length: 12 }, (_, n) => `q${n}`);

/** Sends to both instances without pause, kills one, fails Redis over, and accounts for every acknowledged message. */
async function survive(flags, failOver) {
  const hook = await Hook.start();
  const settings = [
    ...flags,
    '--redis-min-replicas',
    1,
    '--pace',
    'none',
    '--ack-timeout',
    '1s',
    '--deliver',
    hook.url,
  ];
  const [doomed, survivor] = await Promise.all([start(...settings), start(...settings)]);
  const producers = [doomed, survivor].map(({ url }) => new Producer({ url }));
  const acknowledged = QUEUES.map(() => 0);
  let isSending = true;
  const senders = QUEUES.map(async (queue, index) => {
    for (let turn = 0; isSending;) {
      const text = String(acknowledged[index]);
      await until(() => producers[turn++ % 2].send(queue, text, { idempotencyKey: text }), 50_000);
      acknowledged[index]++;
    }
  });
  const progress = (floor = Math.max(...acknowledged)) => until(() => Math.min(...acknowledged) > floor + 20, 50_000);

  await progress();
  await doomed.kill();
  await progress();
  await failOver();
  await progress();
  isSending = false;
  await Promise.all(senders);
  await drained(survivor);

  // A failover may repeat a message, but never lets one overtake another.
  QUEUES.forEach((queue, index) => {
    expect([...new Set(hook.texts(queue))]).toEqual(Array.from({ length: acknowledged[index] }, (_, n) => String(n)));
  });
}

describeWith(REDIS, 'behind sentinels', () => {
  test('loses no acknowledged message to a killed instance and a failover', async () => {
    const group = await RedisSentinels.start();
    await survive(group.flags, () => group.failOver());
  }, 120_000);
});

describeWith(REDIS, 'on a cluster', () => {
  let cluster;
  beforeAll(async () => (cluster = await RedisCluster.start({ withReplicas: true })));

  test('spreads shards over the nodes, serves them as one, and refuses another number', async () => {
    const flags = [
      ...cluster.flags,
      '--redis-prefix',
      'pulled',
      '--pace',
      'none',
      '--deliver',
      'pull',
      '--max-attempts',
      1,
    ];
    const [service, other] = await Promise.all([start(...flags, '--shards', 3), start(...flags, '--shards', 3)]);
    const refusing = Child.ofBin('queue-processor', [...flags, '--port', 0, '--shards', 2]);
    const receipts = await service.json('/messages', posting(QUEUES.map((queue) => ({ queue, message: queue }))));
    for (const { port } of cluster.primaries) expect(await askRedis(port, 'KEYS', 'pulled:*:list:*')).not.toEqual([]);
    expect((await service.json('/queues?limit=5')).map((it) => it.name)).toEqual(QUEUES.toSorted().slice(0, 5));

    const worker = new Worker(({ body }) => Promise.reject(new Error(body)), { url: other.url, concurrency: 2 });
    onCleanUp(() => worker.stop());
    await drained(service);
    const idByQueue = {};
    for (let path = '/dead-letters?limit=5'; path;) {
      const page = await service.fetch(path);
      for (const { queue, id } of await page.json()) idByQueue[queue] = (idByQueue[queue] ?? '') + id;
      path = /<(.*)>/.exec(page.headers.get('link'))?.[1];
    }
    expect(QUEUES.map((queue) => idByQueue[queue])).toEqual(receipts.map(({ id }) => id));

    await send(service, 'late', 'to a poll that waits on the other instance');
    await drained(service);
    expect(await service.json('/dead-letters', { method: 'DELETE' })).toEqual({ deleted: 13 });
    expect([await refusing.exited, refusing.stderr]).toEqual([1, expect.stringContaining('need --shards 3')]);
  });

  test('loses no acknowledged message to a killed instance and a failover', async () => {
    await survive([...cluster.flags, '--shards', 3], () => cluster.failOver(0));
  }, 120_000);
});
