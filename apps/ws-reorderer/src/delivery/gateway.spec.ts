import { selfSignedCertificate, startService, until } from '@evenkeel/testing';
import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { bytesOf, Peer, range, statsReach, Subscriber } from '../peers.fixture';

async function startGateway(...args) {
  const source = await Peer.start();
  const service = await startService('ws-reorderer', ['--source', source.url, ...args]);
  await source.connected();
  return { source, service };
}

test('subscribers read, resume, and are closed with a reason, with no target', async () => {
  const { source, service } = await startGateway('--start', 11, '--replay-buffer', '256KiB');
  const [live, early, ahead] = ['', '?after=10', '?after=12'].map((query) => new Subscriber(service, query));
  await statsReach(service, { subscribers: 3 });
  const binary = Buffer.from(bytesOf(13));
  source.send([14, binary, 12, 11]);
  await statsReach(service, { forwarded: 4 });
  const [resumed, joined] = ['?after=12', ''].map((query) => new Subscriber(service, query));
  await statsReach(service, { subscribers: 5 });
  source.send([15]);

  await Promise.all([live.has(5), early.has(5), ahead.has(3), resumed.has(3), joined.has(1)]);
  expect(live.received).toEqual([11, 12, binary, 14, 15].map(bytesOf));
  expect([early.ids, ahead.ids, resumed.ids, joined.ids]).toEqual([range(11, 15), [13, 14, 15], [13, 14, 15], [15]]);
  expect(await new Subscriber(service, '?after=9').closed).toMatchObject({ code: 4410 });
  expect(await new Subscriber(service, '?after=x').closed).toMatchObject({ code: 4400 });
  for (const { webSocket } of [early, ahead, joined]) webSocket.close();

  resumed.webSocket.pause();
  source.send(range(16, 400).map((id) => ({ id, text: 'x'.repeat(id * 400) })));
  await live.has(390);
  expect(live.ids).toEqual(range(11, 400));
  await statsReach(service, { subscribers: 1 });
  resumed.webSocket.resume();
  expect(await resumed.closed).toEqual({ code: 4408, reason: expect.stringContaining('Too slow') });
  expect(resumed.ids).toEqual(range(13, 12 + resumed.received.length));
  expect(await new Subscriber(service, '?after=15').closed).toEqual({
    code: 4410,
    reason: expect.stringContaining('too old'),
  });

  source.send([402]);
  await statsReach(service, { buffered: 1 });
  expect(await service.stop()).toBe(0);
  expect([(await live.closed).code, live.ids.at(-1)]).toEqual([1001, 402]);
});

test('other sites and host names are refused, as are too many subscribers, and ?after= with keys; other upgrades are declined', async () => {
  const { service } = await startGateway('--key', 'k', '--cors-origin', 'https://shop.example', '--max-subscribers', 1);
  expect(await new Subscriber(service, '', { origin: 'https://other.example' }).status).toBe(403);
  expect(await new Subscriber(service, '', { headers: { host: 'other.example' } }).status).toBe(403);
  expect(await new Subscriber(service, '?after=1').closed).toEqual({
    code: 4400,
    reason: expect.stringContaining('--key'),
  });
  expect(await new Subscriber(service, '', { origin: 'https://shop.example' }).status).toBe(101);
  expect(await new Subscriber(service).status).toBe(503);

  async function offeringHttp2(method, path, more) {
    const headers = { connection: 'upgrade', upgrade: 'h2c', ...more };
    const [response] = await once(request(service.url + path, { method, headers }).end(), 'response');
    return json(response);
  }
  expect(await offeringHttp2('GET', '/stats')).toMatchObject({ subscribers: 1 });
  expect(await offeringHttp2('POST', '/reset')).toEqual({ reset: 0 });
  expect(await offeringHttp2('GET', '/stats', { origin: 'https://other.example' })).toMatchObject({ status: 403 });
  expect(await new Subscriber(service, '/misspelt').status).toBe(404);
});

test('source, target and subscribers speak TLS under a private CA, with a token', async () => {
  const [tls, untrusted] = [selfSignedCertificate(), selfSignedCertificate()];
  const [source, stranger, target] = await Promise.all([tls, untrusted, tls].map((it) => Peer.start({ tls: it })));
  const service = await startService(
    'ws-reorderer',
    [
      ...['--source', `${source.url}/?key=hush`, '--source', stranger.url, '--target', target.url, '--start', 1],
      ...['--tls-cert', tls.certFile, '--tls-key', tls.keyFile, '--api-token', 'secret'],
    ],
    { env: { NODE_EXTRA_CA_CERTS: tls.certFile } },
  );
  const subscribe = (token) =>
    new Subscriber(service, '', { ca: tls.cert, headers: { authorization: `Bearer ${token}` } });
  const subscriber = subscribe('secret');
  expect([await subscribe('wrong').status, await subscriber.status]).toEqual([401, 101]);

  await source.connected();
  source.send([2, 1]);
  await Promise.all([target.has(2), subscriber.has(2)]);
  expect([...target.ids, ...subscriber.ids]).toEqual([1, 2, 1, 2]);
  await until(() => service.logged('cannot reach the source')[0].cause.includes('certificate'));
  expect([stranger.connections.length, service.stderr.includes('hush')]).toEqual([0, false]);
});
