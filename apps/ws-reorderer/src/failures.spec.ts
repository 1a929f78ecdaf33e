import { FaultProxy, freePort, startService, tempDir, until } from '@evenkeel/testing';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { bytesOf, Peer, range, startRelay, statsReach } from './peers.fixture';

const start = (...args) => startService('ws-reorderer', args);
const padded = (id, bytes) => JSON.stringify({ id, text: 'x'.repeat(bytes) });
const causes = async (service) => (await service.json('/events?type=reconnect')).map(({ cause }) => cause);
const cursorReaches = (folder, position) =>
  until(() => readFileSync(join(folder, 'cursor'), 'utf8') === `${position}\n`);
/** For what must not happen within a time. */
const lasts = (ms) => setTimeout(ms);
const awayUrl = async () => `ws://127.0.0.1:${await freePort()}`;

test('a dead source and a dead target are found by ping, and what was unconfirmed is sent again', async () => {
  const [source, target] = [await Peer.start(), await Peer.start()];
  const [toSource, toTarget] = [await FaultProxy.start(source.port), await FaultProxy.start(target.port)];
  const urls = ['--source', `ws://127.0.0.1:${toSource.port}`, '--target', `ws://127.0.0.1:${toTarget.port}`];
  const service = await start(...urls, '--start', 1, '--ping-interval', '700ms');
  await Promise.all([source.connected(), target.connected()]);
  source.send([1, 2]);
  await statsReach(service, { forwarded: 2, bufferedBytes: 0 });

  toTarget.set('lose-replies');
  source.send([3, 4]);
  await target.has(4);
  toSource.set('stall');
  await until(async () => (await causes(service)).length === 2);
  expect(await causes(service)).toEqual(['no answer to a ping', 'no answer to a ping']);
  for (const proxy of [toSource, toTarget]) {
    proxy.cut();
    proxy.set('pass');
  }
  await statsReach(service, { sourcesConnected: 1, bufferedBytes: 0 });
  source.send([5]);
  await target.has(7);
  expect(target.ids).toEqual([1, 2, 3, 4, 3, 4, 5]);
  await statsReach(service, { received: 5, forwarded: 5 });
});

test('a silent source gets keep-alives, and is dropped at the idle timeout or for a frame too large to read', async () => {
  const timers = ['--keepalive', 'ping', '--keepalive-interval', '50ms', '--idle-timeout', '700ms'];
  const { source, service } = await startRelay([...timers, '--max-message', '1KiB', '--max-buffer', '20KiB']);
  await source.connected(2);
  source.send([padded(1, 11_000)]);
  await source.connected(3);
  expect(source.received.slice(0, 2)).toEqual(['ping', 'ping']);
  expect((await causes(service)).slice(0, 2)).toEqual([
    'no message within --idle-timeout',
    expect.stringContaining('a frame over --max-message'),
  ]);
});

test.concurrent('a stalled target is not flooded with pings, and a pong unasked confirms nothing', async () => {
  const { source, target, service } = await startRelay(['--start', 1, '--ping-interval', '1h'], { autoPong: false });
  const pings = [];
  target.webSocket.on('ping', (data) => pings.push(data));
  source.send(range(1, 100));
  await until(() => pings.length >= 40);
  target.webSocket.pong('1');
  await statsReach(service, { received: 100 });
  expect(pings).toHaveLength(40);

  target.onConnection = (webSocket) => webSocket.on('ping', (data) => webSocket.pong(data));
  await target.reconnect();
  await statsReach(service, { forwarded: 100, bufferedBytes: 0 });
  expect(target.ids).toEqual([...range(1, 40), ...range(1, 100)]);
});

test.concurrent('a target that is slow with each message is not taken for dead', async () => {
  const { source, target, service } = await startRelay(['--start', 1, '--ping-interval', '1s'], { autoPong: false });
  let busy = Promise.resolve();
  const inTurn = (work) => (busy = busy.then(work));
  target.webSocket.on('message', () => inTurn(() => lasts(10)));
  target.webSocket.on('ping', (data) => inTurn(() => target.webSocket.pong(data)));
  source.send(range(1, 300));
  await statsReach(service, { forwarded: 300, bufferedBytes: 0, reconnects: 0 });
  expect(target.ids).toEqual(range(1, 300));
});

test('reading pauses while the target is away, and gap and liveness timers stand still', async () => {
  const [source, port] = [await Peer.start(), await freePort()];
  const service = await start(
    ...['--source', source.url, '--target', `ws://127.0.0.1:${port}`, '--key', 'key', '--snapshot', 'first=true'],
    ...['--max-buffer', '1MiB', '--gap-timeout', '1500ms', '--idle-timeout', '1500ms', '--ping-interval', '500ms'],
  );
  await source.connected();
  const bulk = range(1, 200).map((id) => ({ key: 'bulk', id, first: id === 1, text: 'x'.repeat(id * 400) }));
  const frames = [{ key: 'a', id: 1, first: true }, { key: 'a', id: 3 }, ...bulk, { key: 'a', id: 2 }];
  source.send(frames);
  const { received, bufferedBytes } = await statsReach(service, { paused: true });
  expect(received).toBeLessThan(frames.length);
  expect(bufferedBytes).toBeLessThan(1.5 * 2 ** 20);
  await Promise.all([once(source.webSocket, 'pong'), lasts(1700)]);
  await statsReach(service, { received, gaps: 0, reconnects: 0 });

  const target = await Peer.start({ port });
  await target.has(frames.length);
  expect(target.received).toEqual([frames[0], ...bulk, frames.at(-1), frames[1]].map(bytesOf));
});

test.concurrent('a buffer that fills behind a gap skips it early', async () => {
  const { source, target, service } = await startRelay(['--start', 1, '--max-buffer', '200KiB', '--gap-timeout', '1h']);
  source.send(range(2, 2000));
  await target.has(1999);
  expect(target.ids).toEqual(range(2, 2000));
  await statsReach(service, { gaps: 1, missing: 1 });
});

test.concurrent('with --gap-timeout never it stops instead, and sets aside what it may not send', async () => {
  const folder = tempDir();
  const limits = ['--max-buffer', '200KiB', '--gap-timeout', 'never', '--data-dir', folder];
  const { source, target, service } = await startRelay(['--start', 1, ...limits]);
  source.send([1, ...range(3, 2000)]);
  expect(await service.exited).toBe(1);
  expect(service.stderr).toContain('--max-buffer is full behind a gap');
  expect(target.ids).toEqual([1]);
  const [{ received, setAside }] = service.logged('summary');
  expect(setAside).toBe(received - 1);
  expect(readFileSync(join(folder, 'set-aside/000000000000001.ndjson'), 'utf8')).toContain('"sequence":3,');
});

test.concurrent('messages that the target refuses are found and set aside', async () => {
  const { source, target, service } = await startRelay(['--start', 1], { maxPayload: 1000 });
  source.send(range(1, 50).map((id) => (id % 20 === 0 ? padded(id, 2000) : id)));
  await statsReach(service, { forwarded: 48, setAside: 2, bufferedBytes: 0 });
  expect([...new Set(target.ids)]).toEqual(range(1, 50).filter((id) => id % 20 !== 0));
  expect(await service.json('/set-aside')).toMatchObject([20, 40].map((sequence) => ({ reason: 'refused', sequence })));
});

test.concurrent('a message refused with 1007 is set aside, and its neighbours are not', async () => {
  const { source, target, service } = await startRelay(['--start', 1]);
  target.onConnection = (webSocket) => webSocket.on('message', (data) => data.includes('bad') && webSocket.close(1007));
  target.onConnection(target.webSocket);
  source.send([1, { id: 2, text: 'bad' }, 3]);
  await statsReach(service, { forwarded: 2, setAside: 1, bufferedBytes: 0 });

  // As if it were late in refusing 3.
  target.webSocket.once('message', () => target.webSocket.close(1007));
  const before = target.connections.length;
  source.send([4]);
  await target.connected(before + 1);
  await statsReach(service, { forwarded: 3, setAside: 1, bufferedBytes: 0 });
  expect(await service.json('/set-aside')).toMatchObject([{ reason: 'refused', sequence: 2 }]);
});

test('a frozen process does not give up on a message that came meanwhile', async () => {
  const { source, target, service } = await startRelay(['--start', 1, '--gap-timeout', '2s']);
  source.send([2]);
  await statsReach(service, { buffered: 1 });
  service.process.kill('SIGSTOP');
  await lasts(2100);
  source.send([1]);
  service.process.kill('SIGCONT');
  await statsReach(service, { received: 2, forwarded: 2, gaps: 0 });
  await target.has(2);
  expect(target.ids).toEqual([1, 2]);
});

// prlimit is part of Linux.
(process.platform === 'linux' ? test : test.skip)('a full disk pauses reading, and loses nothing', async () => {
  const { source, target, service } = await startRelay(['--start', 1, '--subscribe', '{cursor}']);
  const limitFiles = (size) => execFileSync('prlimit', [`--pid=${service.process.pid}`, `--fsize=${size}:`]);
  const readiness = async () => (await service.fetch('/readyz')).text();
  limitFiles(0);
  source.send([1]);
  await until(async () => (await readiness()).includes('The cursor cannot be stored'));
  source.send([...range(1, 24).map((at) => `${at} `.padEnd(2 ** 20, 'x')), 2]);
  expect((await statsReach(service, { paused: true, forwarded: 1 })).received).toBeLessThan(20);
  await until(async () => (await readiness()).includes('Set-aside messages cannot be stored'));

  limitFiles('unlimited');
  await target.has(2);
  await until(async () => (await service.fetch('/readyz')).ok);
  const stored = async (after) =>
    (await service.json(`/set-aside?limit=12&after=${after}`)).map((it) => parseInt(it.message));
  await until(async () => (await stored(12)).length === 12);
  expect([...(await stored(0)), ...(await stored(12))]).toEqual(range(1, 24));
});

test.concurrent('--count ends well when the target hangs up on its last message', async () => {
  const { source, target, service } = await startRelay(['--start', 1, '--count', 3]);
  target.webSocket.on('message', () => target.received.length === 3 && target.webSocket.close());
  source.send([3, 2, 1]);
  expect(await service.exited).toBe(0);
  expect([target.ids, service.logged('summary')[0].count]).toEqual([[1, 2, 3], 3]);
});

test('SIGTERM releases what is held in order, and reports the gaps', async () => {
  const { source, target, service } = await startRelay(['--settle', '1h', '--gap-timeout', 'never']);
  source.send([5, 1, 3]);
  await statsReach(service, { buffered: 3 });
  expect(await service.stop()).toBe(0);
  expect(target.ids).toEqual([1, 3, 5]);
  expect(service.logged('gap').map(({ from }) => from)).toEqual([2, 4]);
});

test.concurrent('SIGTERM with the target away sets it all aside', async () => {
  const source = await Peer.start();
  const args = ['--source', source.url, '--target', await awayUrl(), '--start', 1, '--data-dir', tempDir()];
  const first = await start(...args);
  await source.connected();
  source.send([3, 1]);
  await statsReach(first, { buffered: 2 });
  expect(await first.stop()).toBe(0);

  const stored = await (await start(...args)).json('/set-aside');
  expect(stored).toMatchObject([1, 3].map((id) => ({ reason: 'undelivered', message: bytesOf(id) })));
});

test.concurrent('a cursor loses nothing to an early or late crash, a stop or a dead line', async () => {
  const [source, target, folder] = [await Peer.start(), await Peer.start(), tempDir()];
  async function run(ids, targetUrl, ...more) {
    const times = source.received.length + 1;
    const urls = ['--source', `${source.url}/?after={cursor}`, '--target', targetUrl];
    const service = await start(...urls, '--subscribe', '{"from":{cursor}}', '--data-dir', folder, ...more);
    await source.has(times);
    source.send(ids);
    return service;
  }

  const settling = await run([12, 11], await awayUrl(), '--settle', '1h');
  await cursorReaches(folder, 10);
  await settling.kill();

  const crashing = await run([11, 12, 14], target.url, '--start', 1);
  await cursorReaches(folder, 12);
  await crashing.kill();

  const stopping = await run([14, 12, 13, 16], target.url);
  await statsReach(stopping, { forwarded: 2, duplicates: 1, buffered: 1 });
  expect([await stopping.stop(), stopping.logged('gap')]).toEqual([0, []]);

  const last = await run([], target.url, '--max-message', '2KiB', '--gap-timeout', '800ms');
  source.webSocket.pause();
  source.send([16]);
  await statsReach(last, { received: 1 });
  await lasts(900);
  source.webSocket.resume();
  source.send([15, padded(17, 3000), 18]);
  await cursorReaches(folder, 18);
  expect(target.ids).toEqual([...range(11, 16), 18]);
  expect(source.connections.map(({ request }) => request.url)).toEqual(['/', '/?after=10', '/?after=12', '/?after=14']);
  expect(source.received).toEqual([0, 10, 12, 14].map((from) => `{"from":${from}}`));
  expect(await last.json('/set-aside')).toMatchObject([
    { reason: 'undelivered', sequence: 16 },
    { reason: 'too-large', message: padded(17, 3000).slice(0, 1024) },
  ]);
});

test.concurrent('with a cursor, a source that accepts and hangs up uses none of the wait for a gap', async () => {
  const flags = ['--start', 1, '--subscribe', '{cursor}', '--gap-timeout', '600ms'];
  const { source, target, service } = await startRelay(flags);
  source.onConnection = (webSocket) => webSocket.close();
  source.send([2]);
  await source.reconnect();
  await source.connected(5);
  source.onConnection = () => source.send([1]);
  await target.has(2);
  expect(target.ids).toEqual([1, 2]);
  await statsReach(service, { gaps: 0 });
});
