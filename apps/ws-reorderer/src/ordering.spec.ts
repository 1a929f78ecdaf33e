import { freePort, seededRandom, shuffle, startService, until } from '@evenkeel/testing';
import { bytesOf, Peer, range, startRelay, statsReach } from './peers.fixture';

const reasons = async (service) => (await service.json('/set-aside')).map(({ reason, message }) => [reason, message]);
const gaps = async (service) => (await service.json('/events?type=gap')).map(({ from, to }) => [from, to]);

test.concurrent('--count forwards exactly that many, byte for byte, and logs their delays', async () => {
  const { source, target, service } = await startRelay(['--count', 10_000, '--start', 1]);
  source.send(shuffle(range(1, 10_050), seededRandom(1)));

  expect(await service.exited).toBe(0);
  expect(target.received).toEqual(range(1, 10_000).map(bytesOf));
  const [{ count, totalMs, delayMs }] = service.logged('summary');
  expect(count).toBe(10_000);
  const ascending = [0, delayMs.min, delayMs.p50, delayMs.p99, delayMs.max, 1.01 * totalMs + 1];
  expect(ascending).toEqual(ascending.toSorted((a, b) => a - b));
  expect(delayMs.min).toBeGreaterThan(0);
});

test.concurrent('finds servers that come up after it, and a source that sends and closes', async () => {
  const [sourcePort, targetPort] = [await freePort(), await freePort()];
  const urls = ['--source', `ws://127.0.0.1:${sourcePort}`, '--target', `ws://127.0.0.1:${targetPort}`];
  const service = await startService('ws-reorderer', [...urls, '--settle', '200ms']);
  expect((await (await service.fetch('/readyz')).json()).detail).toContain('The source is away');

  const source = await Peer.start({ port: sourcePort });
  source.onConnection = (webSocket) => {
    if (source.connections.length > 1) return;
    source.send([503, 501, 502]);
    webSocket.close();
  };
  await statsReach(service, { received: 3, buffered: 3, forwarded: 0 });
  const target = await Peer.start({ port: targetPort });
  await target.has(3);
  expect(target.ids).toEqual([501, 502, 503]);
  await until(async () => (await service.fetch('/readyz')).ok);
});

test('accounts for gaps, copies, late and bad frames, and keeps text as text and binary as binary', async () => {
  const { source, target, service } = await startRelay(['--start', 1, '--gap-timeout', '1s', '--on-gap', 'notify']);
  const binary = Buffer.from('{"id":2}');
  const tricky = '{"user":{"id":9},"text":"\\"id\\":8", "id" : "1"}';
  source.send([5, 5, binary, tricky, binary, { id: 2, other: true }, { hello: 1 }, '{"id":3', { id: 'x' }, 7]);
  source.webSocket.send(Buffer.from([0x22, 0xff, 0x22]), { binary: false });
  await statsReach(service, { received: 11, forwarded: 4, duplicates: 2, setAside: 5, gaps: 2, missing: 3 });
  source.send([3]);
  await statsReach(service, { setAside: 6 });

  await target.has(6);
  const marker = (from, to) => JSON.stringify({ type: 'gap', from, to });
  expect(target.received).toEqual([tricky, binary, marker(3, 4), bytesOf(5), marker(6, 6), bytesOf(7)]);
  expect(await gaps(service)).toEqual([
    [3, 4],
    [6, 6],
  ]);
  expect(await reasons(service)).toEqual([
    ['conflict', '{"id":2,"other":true}'],
    ['unsequenced', '{"hello":1}'],
    ['unreadable', '{"id":3'],
    ['unreadable', '{"id":"x"}'],
    ['unreadable', '"\ufffd"'],
    ['late', bytesOf(3)],
  ]);
  const firstPage = await service.fetch('/set-aside?limit=1&order=newest');
  const [, nextPage] = /<(.+)>/.exec(firstPage.headers.get('link'));
  expect(await service.json(nextPage)).toMatchObject([{ id: 5, base64: 'Iv8i' }]);
  expect((await service.fetch('/set-aside?limit=none')).status).toBe(400);
  expect(await (await service.fetch('/metrics')).text()).toContain('reorderer_gaps_total 2');
});

test('orders keyed books among other channels, from a snapshot, and reconnects for a new one after a gap', async () => {
  const { source, target, service } = await startRelay([
    ...['--sequence', 'seq', '--key', 'product', '--only', 'feed=book', '--snapshot', 'feed=book_snapshot'],
    ...['--unsequenced', 'forward', '--on-gap', 'reconnect', '--gap-timeout', '1s', '--settle', '1h'],
    ...['--subscribe', 'one', '--subscribe', 'two', '--source-header', 'X-Key: a', '--target-header', 'X-Key: b'],
    ...['--source-header', 'Sec-WebSocket-Protocol: book.v2, book.v1'],
  ]);
  const frame = (feed, product, seq) => JSON.stringify({ feed, product, seq });
  const [a, b] = [(seq) => frame('book', 'A', seq), (seq) => frame('book', 'B', seq)];
  const [trade, snapshotA, snapshotB] = [
    frame('trade', 'A', 11),
    frame('book_snapshot', 'A', 10),
    frame('book_snapshot', 'B', 70),
  ];
  source.send([a(12), trade, snapshotA, snapshotB, b(71), a(11), b(73)]);
  await source.connected(2);
  source.send([frame('book_snapshot', 'B', 90), b(91)]);

  await target.has(9);
  const resumed = [frame('book_snapshot', 'B', 90), b(91)];
  expect(target.received).toEqual([trade, snapshotA, snapshotB, b(71), a(11), a(12), b(73), ...resumed]);
  expect(await service.json('/events')).toMatchObject([
    { type: 'gap', key: 'B', from: 72, to: 72 },
    { type: 'reconnect' },
  ]);
  await source.has(4);
  expect(source.received).toEqual(['one', 'two', 'one', 'two']);
  expect([source, target].map((it) => it.connections[0].request.headers['x-key'])).toEqual(['a', 'b']);
  expect(source.webSocket.protocol).toBe('book.v2');
});

test.concurrent.each([
  [
    '--range-start',
    ['--range-start', 'a', '--start', 1],
    [
      [1, 4],
      [5, 5],
      [6, 9],
      [13, 20],
    ],
    [[10, 12]],
  ],
  [
    '--previous',
    ['--previous', 'a'],
    [
      [-1, 10],
      [10, 17],
      [17, 40],
      [55, 60],
    ],
    [[41, 55]],
  ],
  [
    '--sparse',
    ['--sparse'],
    [
      [0, 3],
      [0, 70],
      [0, 71],
      [0, 900],
    ],
    [],
  ],
])('%s orders a shuffled feed with repeats, and reports its holes', async (_rule, flags, pairs, holes) => {
  const { source, target, service } = await startRelay([...flags, '--gap-timeout', '700ms', '--settle', '700ms']);
  const frames = pairs.map(([a, id]) => JSON.stringify({ a, id }));
  source.send([3, 1, 0, 1, 2].map((at) => frames[at]));
  await statsReach(service, { received: 5, forwarded: 4, duplicates: 1, gaps: holes.length });
  await target.has(4);
  expect([target.received, await gaps(service)]).toEqual([frames, holes]);
});

test('merges sources that repeat and complete each other, with ids past 2^53, and sets a rogue aside', async () => {
  const second = await Peer.start();
  const base = 9_007_199_254_740_990n;
  const { source, target, service } = await startRelay([
    ...['--source', second.url, '--start', String(base), '--sequence', 'data[0].n'],
    ...['--settle', '50ms', '--unsequenced', 'ignore'],
  ]);
  const at = (step) => `{"data":[{"n":${base + BigInt(step)}}]}`;
  await second.connected();
  source.send([at(5_000_000), ...[4, 0, 2].map(at), 'pong']);
  await statsReach(service, { received: 5 });
  second.send([5, 4, 3, 1, 0].map(at));

  await statsReach(service, { forwarded: 6, duplicates: 2, setAside: 1, ignored: 1, gaps: 0 });
  await target.has(6);
  expect(target.received).toEqual(range(0, 5).map(at));
  expect(await reasons(service)).toEqual([['rogue', at(5_000_000)]]);
});

test.concurrent('tells a replay from a restart, and asks for a reset where it cannot', async () => {
  const { source, target, service } = await startRelay(['--start', 101, '--settle', '500ms']);
  source.send(range(101, 105));
  await source.reconnect();
  source.send(range(101, 106));
  await statsReach(service, { forwarded: 6, duplicates: 5, restarts: 0 });

  await source.reconnect();
  source.send([99, 100, 102, 101].map((id) => ({ id, run: 2 })));
  await statsReach(service, { forwarded: 10, restarts: 1, setAside: 0 });

  await source.reconnect();
  source.send([1, 2, 3]);
  await statsReach(service, { setAside: 3 });
  await until(async () => (await (await service.fetch('/readyz')).text()).includes('POST /reset'));
  await service.json('/reset', { method: 'POST' });
  expect((await service.fetch('/readyz')).status).toBe(200);
  source.send([5, 4]);
  await target.has(12);
  expect(target.ids).toEqual([...range(101, 106), ...range(99, 102), 4, 5]);
});
