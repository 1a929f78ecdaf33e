import {
  askRedis,
  describeWith,
  FaultProxy,
  freePort,
  REDIS,
  RedisCluster,
  RedisSentinels,
  RedisServer,
  seededRandom,
  selfSignedCertificate,
  shuffle,
  startService,
  tempDir,
  until,
} from '@evenkeel/testing';
import { bytesOf, Peer, range, statsReach } from '../peers.fixture';

const targets = (urls) => urls.flatMap((url) => ['--target', url]);
const lengthOf = (port, stream) => askRedis(port, 'XLEN', stream);

async function messagesIn(port, stream, count) {
  await until(async () => (await lengthOf(port, stream)) >= count);
  return (await askRedis(port, 'XRANGE', stream, '-', '+')).map(([, fields]) => fields[1]);
}

/** An instance with a connection of its own to the feed, so that a test can let one lag. */
async function startInstance(urls, stream, ...args) {
  const source = await Peer.start();
  const service = await startService('ws-reorderer', [
    '--source',
    source.url,
    ...targets(urls),
    '--stream',
    stream,
    ...args,
  ]);
  await source.connected();
  return Object.assign(service, { source });
}

describeWith(REDIS, 'a Redis Stream as the target', () => {
  let redis;
  beforeAll(async () => (redis = await RedisServer.start()));

  test('two instances give each message once and in order, with lost replies and one killed under load', async () => {
    const proxy = await FaultProxy.start(redis.port);
    const args = ['load', '--key', 'key', '--settle', '500ms'];
    const [doomed, survivor] = await Promise.all([
      startInstance([redis.url], ...args),
      startInstance([`redis://127.0.0.1:${proxy.port}`], ...args),
    ]);
    const base = 2n ** 53n - 5000n;
    const frames = range(0, 29_999).map((at) => `{"key":"k${at % 3}","id":${base + BigInt(Math.floor(at / 3))}}`);
    for (const step of range(0, 9)) {
      const part = frames.slice(3000 * step, 3000 * (step + 1));
      if (step === 7) await statsReach(survivor, { received: 21_000, buffered: 0 });
      if (step === 7) proxy.set('lose-replies');
      for (const [at, { source }] of [doomed, survivor].entries()) source.send(shuffle(part, seededRandom(at), 64));
      await until(async () => (await lengthOf(redis.port, 'load')) > 3000 * step);
      if (step === 4) await doomed.kill();
      if (step !== 7) continue;
      proxy.cut();
      proxy.set('pass');
    }

    await statsReach(survivor, { received: 30_000, buffered: 0, setAside: 0, gaps: 0 });
    const byKey = (all) => ['k0', 'k1', 'k2'].map((key) => all.filter((it) => it.includes(key)));
    expect(byKey(await messagesIn(redis.port, 'load', 30_000))).toEqual(byKey(frames));
  });

  test('one that joins ahead waits for the other, and both follow a restart and a gap', async () => {
    const args = [[redis.url], 'twins', '--settle', '300ms', '--gap-timeout', '2s', '--on-gap', 'notify'];
    const [slow, fast] = await Promise.all([startInstance(...args), startInstance(...args)]);
    slow.source.send([1, 2]);
    await statsReach(slow, { forwarded: 2 });
    fast.source.send([5, 6]);
    await until(async () => (await askRedis(redis.port, 'KEYS', '*{twins}:instance:*')).length === 2);
    slow.source.send([3, 4]);
    await statsReach(fast, { forwarded: 2, gaps: 0 });

    const second = [5, 6, 8].map((id) => ({ id, run: 2 }));
    await fast.source.reconnect();
    fast.source.send(second.slice(0, 1));
    await statsReach(fast, { forwarded: 3 });
    await fast.kill();
    slow.source.send([5, 6]);
    await slow.source.reconnect();
    slow.source.send(second);
    await statsReach(slow, { received: 9, buffered: 0 });
    const expected = [...range(1, 6), second[0], second[1], { type: 'gap', from: 7, to: 7 }, second[2]];
    expect(await messagesIn(redis.port, 'twins', 10)).toEqual(expected.map(bytesOf));
  });

  test('one that is stopped leaves its open gaps to the other', async () => {
    const args = [[redis.url], 'rolling', '--start', 1];
    const [leaving, staying] = await Promise.all([startInstance(...args), startInstance(...args)]);
    leaving.source.send([1, 3]);
    await statsReach(leaving, { forwarded: 1, buffered: 1 });
    leaving.source.webSocket.once('close', () => setTimeout(() => staying.source.send([1, 3, 2]), 100));
    expect(await leaving.stop()).toBe(0);
    expect(await messagesIn(redis.port, 'rolling', 3)).toEqual([1, 2, 3].map(bytesOf));
  });

  test.concurrent('what happened to the feed while no instance ran is reported', async () => {
    const args = [[redis.url], 'alone', '--settle', '0', '--gap-timeout', '200ms'];
    await askRedis(redis.port, 'HSET', 'evenkeel:reorderer:{alone}:positions', '', '0 1 print 5 print 0');
    const restarted = await startInstance(...args);
    restarted.source.send([1]);
    await statsReach(restarted, { setAside: 1 });
    expect(await (await restarted.fetch('/readyz')).text()).toContain('POST /reset');
    await restarted.json('/reset', { method: 'POST' });
    restarted.source.send([2]);
    await statsReach(restarted, { forwarded: 1 });
    expect((await restarted.fetch('/readyz')).status).toBe(200);
    await restarted.stop();

    const later = await startInstance(...args);
    later.source.send([9]);
    await statsReach(later, { forwarded: 1 });
    expect(await later.json('/events')).toMatchObject([{ type: 'gap', from: 3, to: 8 }]);
    await later.stop();

    const replayed = await startInstance(...args);
    replayed.source.send(range(2, 10));
    await statsReach(replayed, { forwarded: 1, duplicates: 8 });
    expect(await messagesIn(redis.port, 'alone', 3)).toEqual([2, 9, 10].map(bytesOf));
  });

  test.concurrent('what a lagging cursor repeats is no restart, and the stream is trimmed', async () => {
    const args = [[redis.url], 'resumed', '--start', 1, '--subscribe', '{cursor}'];
    const folder = tempDir();
    for (const [ids, ...flags] of [[range(1, 2), '--data-dir', folder], [range(1, 5)]]) {
      const earlier = await startInstance(...args, ...flags);
      earlier.source.send(ids);
      await statsReach(earlier, { received: ids.length, buffered: 0 });
      await earlier.stop();
    }
    const resumed = await startInstance(...args, '--data-dir', folder, '--stream-length', 100);
    resumed.source.send(range(3, 6));
    await statsReach(resumed, { forwarded: 1, duplicates: 3 });
    expect(await messagesIn(redis.port, 'resumed', 6)).toEqual(range(1, 6).map(bytesOf));

    resumed.source.send(range(7, 1000));
    await statsReach(resumed, { forwarded: 995 });
    const kept = await messagesIn(redis.port, 'resumed', 100);
    expect(kept).toEqual(range(1001 - kept.length, 1000).map(bytesOf));
    expect(kept.length).toBeLessThan(300);
  });

  test.concurrent('rediss:// appends under a trusted certificate, and to no other server', async () => {
    const [{ certFile, keyFile }, port, source] = [selfSignedCertificate(), await freePort(), await Peer.start()];
    const tls = ['--tls-port', port, '--tls-cert-file', certFile, '--tls-key-file', keyFile];
    const server = await RedisServer.start([...tls, '--tls-auth-clients', 'no']);
    const start = (stream, env) =>
      startService(
        'ws-reorderer',
        ['--source', source.url, '--target', `rediss://127.0.0.1:${port}`, '--stream', stream, '--start', 1],
        { env },
      );
    const [wary] = await Promise.all([start('wary'), start('trusting', { NODE_EXTRA_CA_CERTS: certFile })]);
    await source.connected(2);
    source.send([2, 1]);
    expect(await messagesIn(server.port, 'trusting', 2)).toEqual([1, 2].map(bytesOf));
    await statsReach(wary, { buffered: 2 });
    expect(await (await wary.fetch('/readyz')).text()).toMatch(/self.signed certificate/);
  });

  async function failOverUnderLoad(urls, flags, failOver) {
    const service = await startInstance(urls, 'b', ...flags, '--redis-min-replicas', 1, '--start', 1);
    let sent = 0;
    const load = setInterval(() => service.source.send(range(sent + 1, (sent += 20)).reverse()), 10);
    await until(async () => (await service.json('/stats')).forwarded > 0);
    await failOver().finally(() => clearInterval(load));
    await statsReach(service, { received: sent, buffered: 0, setAside: 0, gaps: 0 });
    return range(1, sent).map(bytesOf);
  }

  test.concurrent('a failover by sentinels loses and repeats nothing that a replica confirmed', async () => {
    const group = await RedisSentinels.start();
    const sent = await failOverUnderLoad(group.urls, ['--redis-sentinel', group.name], () => group.failOver());
    expect(await messagesIn(group.primary.port, 'b', sent.length)).toEqual(sent);
  });

  test.concurrent('nor does one in a cluster', async () => {
    const cluster = await RedisCluster.start({ withReplicas: true });
    // The slot of this stream is on the first node.
    const sent = await failOverUnderLoad(cluster.urls, ['--redis-cluster'], () => cluster.failOver(0));
    expect(await messagesIn(cluster.primaries[0].port, 'b', sent.length)).toEqual(sent);
  });
});
