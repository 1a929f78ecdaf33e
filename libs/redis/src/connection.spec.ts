import { createLog } from '@evenkeel/logging';
import {
  askRedis,
  describeWith,
  FaultProxy,
  freePort,
  onCleanUp,
  REDIS,
  RedisCluster,
  RedisSentinels,
  RedisServer,
  until,
} from '@evenkeel/testing';
import { checkRedisSettings, RedisConnection, RedisUnavailable, redisUrl } from '.';

const INCREMENT = `return redis.call('INCR', KEYS[1])`;

async function open(settings) {
  const messages = [];
  const log = createLog('test', 'info', { write: (line) => messages.push(JSON.parse(line).msg) });
  const redis = await RedisConnection.open(settings, log);
  onCleanUp(() => redis.close());
  return { redis, messages, increment: (key) => redis.replicated(key, redis.script(INCREMENT, [key], [])) };
}

test.each([
  [{ redisUrl: [], redisCluster: true }, '--redis-cluster needs'],
  [{ redisUrl: ['redis://a', 'redis://b'] }, 'several need'],
  [{ redisUrl: ['redis://a'], redisCluster: true, redisSentinel: 'main' }, 'exclude each other'],
  [{ redisUrl: ['redis://a', 'rediss://b'], redisCluster: true }, 'for all, or for none'],
  [{ redisUrl: ['redis://a/2'], redisCluster: true }, 'no database but 0'],
])('refuses %j', (settings, problem) => {
  expect(checkRedisSettings(settings)).toEqual([expect.stringContaining(problem)]);
});

test.each(['localhost:6379', 'redis://a/queue', 'redis://:50%@a'])('%s is no Redis URL', (typed) => {
  expect(redisUrl.safeParse(typed).success).toBe(false);
});

describeWith(REDIS, 'a Redis connection', () => {
  test('does not repeat a call whose reply was lost, nor hold one while away', async () => {
    const server = await RedisServer.start();
    const proxy = await FaultProxy.start(server.port);
    const { redis, messages, increment } = await open({ redisUrl: [`redis://127.0.0.1:${proxy.port}`] });

    proxy.set('lose-replies');
    const cutOff = increment('n').catch((error) => error);
    await until(async () => (await askRedis(server.port, 'GET', 'n')) === '1');
    proxy.set('refuse');
    expect(await cutOff).toBeInstanceOf(RedisUnavailable);
    await expect(increment('n')).rejects.toThrow('Redis is away');

    proxy.set('pass');
    await until(() => !redis.whyAway);
    expect(await increment('n')).toBe(2);
    expect(messages).toEqual(['Redis connected', 'Redis connection lost', 'Redis connected']);
  });

  test('opens while Redis is away', async () => {
    const { redis, messages } = await open({ redisUrl: [`redis://127.0.0.1:${await freePort()}`] });
    expect(redis.whyAway).toContain('ECONNREFUSED');
    expect(messages).toEqual(['cannot reach Redis']);
  });

  test('takes the password and database from the URL, and does not open with wrong ones', async () => {
    const { port } = await RedisServer.start(['--requirepass', 'p@ss']);
    const at = (password, db) => open({ redisUrl: [`redis://:${password}@127.0.0.1:${port}/${db}`] });
    await expect(at('wrong', 0)).rejects.toThrow('WRONGPASS');
    await expect(at('p%40ss', 99)).rejects.toThrow('DB index');
    expect(await (await at('p%40ss', 1)).increment('n')).toBe(1);
    expect(await (await at('p%40ss', 2)).increment('n')).toBe(1);
  });

  test('subscribes again after a restart', async () => {
    const server = await RedisServer.start();
    const { redis } = await open({ redisUrl: [server.url] });
    const heard = [];
    redis.subscribe('news', (message) => heard.push(message));
    await until(() => heard.length === 1);
    await server.kill();
    await server.start();
    await until(() => heard.length === 2);
    await askRedis(server.port, 'PUBLISH', 'news', 'back');
    await until(() => heard.length === 3);
    expect(heard).toEqual([undefined, undefined, 'back']);
  });

  test('finds out that an idle link has gone silent, and subscribes again once it is back', async () => {
    const proxy = await FaultProxy.start((await RedisServer.start()).port);
    const { redis } = await open({ redisUrl: [`redis://127.0.0.1:${proxy.port}`] });
    let subscriptions = 0;
    redis.subscribe('news', () => subscriptions++);
    await until(() => subscriptions === 1);
    proxy.set('stall');
    await until(() => redis.whyAway && redis.subscriber.whyAway);
    proxy.set('pass');
    await until(() => !redis.whyAway && subscriptions === 2);
    expect(await redis.script(INCREMENT, ['n'], [])).toBe(1);
  });

  test('follows sentinels to the new primary, and refuses a write that no replica has', async () => {
    const group = await RedisSentinels.start();
    const { redis, increment } = await open({ redisUrl: group.urls, redisSentinel: group.name, redisMinReplicas: 1 });
    expect(await increment('n')).toBe(1);
    await group.failOver();
    await until(() => !redis.whyAway);
    expect(await increment('n')).toBe(2);
    await group.replica.kill();
    await expect(increment('n')).rejects.toThrow('Only 0 of 1');
  });

  test('reaches every node of a cluster, and waits for the replica of the one that it wrote to', async () => {
    const cluster = await RedisCluster.start({ withReplicas: true });
    const { increment } = await open({ redisUrl: cluster.urls, redisCluster: true, redisMinReplicas: 1 });
    const [onFirst, onSecond, onThird] = ['b', 'c', 'a'];
    expect(await Promise.all([onFirst, onFirst, onSecond, onThird].map(increment))).toEqual([1, 2, 1, 1]);
    await cluster.replicas[1].kill();
    await expect(increment(onSecond)).rejects.toThrow('Only 0 of 1');
    expect(await increment(onThird)).toBe(2);
  });
});
