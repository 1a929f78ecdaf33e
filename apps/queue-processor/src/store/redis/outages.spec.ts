import {
  askRedis,
  Child,
  describeWith,
  FaultProxy,
  freePort,
  REDIS,
  RedisServer,
  selfSignedCertificate,
  startService,
  until,
} from '@evenkeel/testing';
import { drained, Hook, posting, send, start } from '../../service.fixture';

const ready = (service) => until(async () => (await service.fetch('/readyz')).ok);

describeWith(REDIS, 'on one Redis', () => {
  test('answers 503 while Redis is away, even at the start, and recovers', async () => {
    const redis = await RedisServer.start();
    await redis.kill();
    const service = await start('--redis-url', redis.url, '--pace', 'none');
    const refused = await service.fetch('/receive-message?message=lost');
    expect(await refused.json()).toMatchObject({ status: 503, detail: expect.stringContaining('Redis is away') });
    expect((await service.fetch('/readyz')).status).toBe(503);
    expect((await service.json('/stats')).storeState).toContain('away');

    await redis.start();
    await ready(service);
    await service.json('/queues/q', posting({ paused: true }, 'PATCH'));
    await send(service, 'q', 'kept');
    await redis.kill();
    await redis.start();
    await until(() => service.json('/queues/q', posting({ paused: false }, 'PATCH')));
    await until(() => service.lines.length > 0);
    expect(service.lines).toEqual(['kept']);
  });

  test('a lost reply stores nothing twice, and strands no lease', async () => {
    const redis = await RedisServer.start();
    const proxy = await FaultProxy.start(redis.port);
    const service = await start(
      '--redis-url',
      `redis://127.0.0.1:${proxy.port}`,
      '--deliver',
      'pull',
      '--pace',
      'none',
      '--ack-timeout',
      '1h',
    );
    const loseReply = async (call, ...happened) => {
      proxy.set('lose-replies');
      const answer = call();
      await until(() => askRedis(redis.port, ...happened));
      proxy.set('pass');
      proxy.cut();
      return answer;
    };
    const cutOff = await loseReply(
      () => service.fetch('/receive-message?message=once&queue=q'),
      'LLEN',
      'evenkeel:{queue}:list:q',
    );
    expect(cutOff.status).toBe(503);
    await ready(service);
    await until(() => askRedis(redis.port, 'ZCARD', 'evenkeel:{queue}:ready:pull'));

    const leases = await loseReply(
      () => service.json('/leases', posting({ run: 10 })),
      'HLEN',
      'evenkeel:{queue}:leases',
    );
    expect(leases).toMatchObject([{ messages: [{ message: 'once', attempts: 0 }] }]);
  });

  test('two instances hold one pace and order, and one takes over from the other', async () => {
    const [redis, hook] = [await RedisServer.start(), await Hook.start()];
    const flags = ['--redis-url', redis.url, '--deliver', hook.url, '--pace', '50/s', '--ack-timeout', '1s'];
    const [a, b] = await Promise.all([start(...flags, '--webhook-header', 'from: a'), start(...flags)]);
    const texts = Array.from({ length: 25 }, (_, n) => String(n));
    let killed;
    hook.answer = ({ headers }, response) => {
      if (headers.from && hook.calls.length > 10) killed ??= a.kill();
      else response.end();
    };
    const began = performance.now();
    await Promise.all([send(a, 'x', ...texts), send(b, 'y', ...texts)]);
    await drained(b);
    for (const queue of 'xy') expect(hook.texts(queue).filter((text, at, all) => text !== all[at - 1])).toEqual(texts);
    hook.calls.forEach(({ at }, earlier) => expect(at - began).toBeGreaterThan(earlier * 20 - 1));
    expect(await killed).toBe('SIGKILL');
  });

  test('refuses a Redis that evicts, and warns of one that does not sync, over TLS too', async () => {
    const { certFile, keyFile } = selfSignedCertificate();
    const port = await freePort();
    const tls = [
      '--tls-port',
      port,
      '--tls-cert-file',
      certFile,
      '--tls-key-file',
      keyFile,
      '--tls-auth-clients',
      'no',
    ];
    const redis = await RedisServer.start([...tls, '--maxmemory-policy', 'allkeys-lru', '--appendfsync', 'everysec']);
    const flags = ['--port', 0, '--redis-url', `rediss://127.0.0.1:${port}`];
    const trusting = { env: { NODE_EXTRA_CA_CERTS: certFile } };
    const [refusing, wary] = [Child.ofBin('queue-processor', flags, trusting), await start(...flags)];
    expect([await refusing.exited, refusing.stderr]).toEqual([
      1,
      expect.stringContaining('maxmemory-policy allkeys-lru'),
    ]);
    expect((await (await wary.fetch('/readyz')).json()).detail).toContain('self-signed');

    await askRedis(redis.port, 'CONFIG', 'SET', 'maxmemory-policy', 'noeviction');
    const service = await startService('queue-processor', flags, trusting);
    await send(service, 'q', 'secret');
    await until(() => service.lines.includes('secret'));
    expect((await service.json('/stats')).storeState).toContain('appendfsync is everysec');
    expect(service.logged('Redis does not sync writes')).toHaveLength(1);
  });
});
