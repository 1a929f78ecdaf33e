import { askRedis, describeWith, REDIS, RedisCluster, RedisSentinels, RedisServer, until } from '@evenkeel/testing';
import { RATE, startMock, startProxy } from './service.fixture';

const REFRESH_MS = 500;
const TIMINGS = ['--refresh-timeout', '500ms', '--expiration-timeout', '30s', '--daily-quota', 1e6];

async function startReplicas(count, flags) {
  const mock = await startMock(['--quota', 'none']);
  const replicas = await Promise.all(Array.from({ length: count }, () => startProxy(mock, flags)));
  return { mock, replicas };
}

const statsOf = (replicas) => Promise.all(replicas.map((replica) => replica.json('/stats')));

/** Reads from all until each has served `count` different rates. Any refusal fails it. */
async function readThroughRefreshes(replicas, count) {
  const seen = replicas.map(() => new Set());
  const statuses = new Set();
  await until(async () => {
    for (const [index, replica] of replicas.entries()) {
      const response = await replica.fetch(RATE);
      statuses.add(response.status);
      seen[index].add(await response.text());
    }
    return seen.every(({ size }) => size >= count);
  });
  expect([...statuses]).toEqual([200]);
}

/** Once reads have stopped, every replica knows of every call that the upstream saw. */
async function expectAllAccountedFor(mock, replicas) {
  await until(async () => {
    const calls = await mock.calls();
    const stats = await statsOf(replicas);
    const logs = await Promise.all(replicas.map((replica) => replica.json('/calls')));
    const isSettled = stats.every(
      ({ mode, storeError, quota }) => mode === 'lazy' && !storeError && quota.used >= calls,
    );
    return isSettled && logs.every(({ total }) => total === calls);
  });
}

async function failOverSentinel() {
  const sentinels = await RedisSentinels.start();
  const { mock, replicas } = await startReplicas(2, [...sentinels.flags, '--redis-min-replicas', 1, ...TIMINGS]);
  await readThroughRefreshes(replicas, 2);
  await Promise.all([sentinels.failOver(), readThroughRefreshes(replicas, 3)]);
  await expectAllAccountedFor(mock, replicas);

  await replicas.pop().kill();
  await readThroughRefreshes(replicas, 2);
  await expectAllAccountedFor(mock, replicas);
}

/** Of the node that holds their keys. */
async function failOverCluster() {
  const cluster = await RedisCluster.start({ withReplicas: true });
  const { mock, replicas } = await startReplicas(2, [...cluster.flags, ...TIMINGS]);
  await readThroughRefreshes(replicas, 2);
  const sizes = await Promise.all(cluster.primaries.map(({ port }) => askRedis(port, 'DBSIZE')));
  expect(sizes.toSorted()).toEqual([0, 0, 2]);
  await Promise.all([cluster.failOver(sizes.indexOf(2)), readThroughRefreshes(replicas, 3)]);
  await expectAllAccountedFor(mock, replicas);
}

describeWith(REDIS, 'replicas', () => {
  test('three share one call and one snapshot, and reads never touch Redis', async () => {
    const redis = await RedisServer.start();
    const { mock, replicas } = await startReplicas(3, ['--redis-url', redis.url, '--redis-prefix', 'shop']);
    const rates = await Promise.all(replicas.map((replica) => replica.json(RATE)));
    expect(rates).toEqual(Array(3).fill(rates[0]));
    await until(async () => (await statsOf(replicas)).every(({ quota }) => quota.used === 1 && quota.reserved === 45));
    expect((await askRedis(redis.port, 'KEYS', '*')).sort()).toEqual([
      'shop:{rates:one-frame}:calls',
      'shop:{rates:one-frame}:ledger',
    ]);

    expect(await replicas[2].stop()).toBe(0);
    await until(async () => (await replicas[0].json('/stats')).quota.reserved === 30);
    redis.child.process.kill('SIGSTOP');
    expect(await replicas[0].json(RATE)).toEqual(rates[0]);
    expect(await mock.calls()).toBe(1);
  });

  test("three make one replica's calls, and go on from their reserves while Redis is away", async () => {
    const redis = await RedisServer.start();
    const { mock, replicas } = await startReplicas(3, ['--redis-url', redis.url, ...TIMINGS]);
    await readThroughRefreshes(replicas, 3);
    await expectAllAccountedFor(mock, replicas);
    const times = (await replicas[0].json('/calls')).calls.map(({ at }) => Date.parse(at));
    for (const [index, atMs] of times.slice(1).entries())
      expect(times[index] - atMs).toBeGreaterThanOrEqual(REFRESH_MS);

    await redis.kill();
    await readThroughRefreshes(replicas, 3);
    await redis.start();
    await expectAllAccountedFor(mock, replicas);
  });

  // Side by side, since both mostly wait for an election.
  test('they serve through a fail-over, on Sentinel and on a cluster', async () => {
    await Promise.all([failOverSentinel(), failOverCluster()]);
  }, 120_000);
});
