import { askRedis, freePort, onCleanUp, RedisServer, until, type RunningService } from '@evenkeel/testing';
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import { WebSocket } from 'ws';
import { frameOf, framesOf, messagesOf, OrderCheck, type Shape } from './feed';
import { cpuMicros, reorderer, startReorderer, startServer, type StartRelay } from './rig';

export const SMALL: Shape = { keys: 1, bytes: 100 };

interface Stats {
  received: number;
  paused: boolean;
}

const stretches = new Map<string, Buffer>();

/** Making a feed takes longer than relaying it, so the last few are kept for the next contender. */
function shuffledFrames(shape: Shape, from: number, to: number): Buffer {
  const name = JSON.stringify([shape, from, to]);
  if (!stretches.has(name)) stretches.set(name, framesOf(shape, from, to, true));
  if (stretches.size > 4) stretches.delete(stretches.keys().next().value!);
  return stretches.get(name)!;
}

/** Starts a relay and warms it with the start of the feed. What it returns sends `count` more, and awaits them. */
async function warmUp(start: StartRelay, shape: Shape, count: number): Promise<[unknown, () => Promise<void>]> {
  const warmCount = Math.max(count / 10, 4 * shape.keys);
  const [warm, timed] = [shuffledFrames(shape, 0, warmCount), shuffledFrames(shape, warmCount, warmCount + count)];
  const check = new OrderCheck(shape);
  const [source, target] = [await startServer(), await startServer((data) => check.take(data))];
  const relay = await start(source, target, shape);
  const [socket] = await Promise.all([source.socket, target.socket]);
  const send = (frames: Buffer, total: number): Promise<void> => (socket.write(frames), check.reaches(total));
  await send(warm, warmCount);
  return [relay, () => send(timed, warmCount + count)];
}

export async function throughput(start: StartRelay, shape: Shape, count: number): Promise<number> {
  const [, run] = await warmUp(start, shape, count);
  const startedMs = performance.now();
  await run();
  return (1000 * count) / (performance.now() - startedMs);
}

export async function cpuPerMessage(keys: number, count: number): Promise<{ value: number; note: string }> {
  const [service, run] = (await warmUp(reorderer, { ...SMALL, keys }, count)) as [RunningService, () => Promise<void>];
  const before = await cpuMicros(service);
  await run();
  const value = ((await cpuMicros(service)) - before) / count;
  return { value, note: `${Math.round(service.residentMiB())} MiB resident` };
}

/** The 99th percentile from the source's write to the target's read, at ten messages a millisecond. */
export async function delayP99Ms(start: StartRelay): Promise<{ value: number; note: string }> {
  const [warmCount, count] = [15_000, 45_000];
  const messageAt = messagesOf(SMALL);
  const frames = Array.from({ length: count }, (_, index) => Buffer.concat(frameOf(messageAt(index))));
  const delaysMs = new Float64Array(count);
  const check = new OrderCheck(SMALL);
  const source = await startServer();
  const target = await startServer((data) => {
    delaysMs[check.count]! += performance.now();
    check.take(data);
  });
  await start(source, target, SMALL);
  const [socket] = await Promise.all([source.socket, target.socket]);

  for (let sent = 0, startedMs = performance.now(); sent < count; await sleep(1)) {
    for (const due = Math.min(count, 10 * (performance.now() - startedMs)); sent < due; sent++) {
      delaysMs[sent] = -performance.now();
      socket.write(frames[sent]!);
    }
  }
  await check.reaches(count);
  const sorted = delaysMs.slice(warmCount).sort();
  return { value: sorted[0.99 * sorted.length]!, note: `median ${sorted[sorted.length / 2]!.toFixed(2)} ms` };
}

/** Subscribers checksum the raw bytes, since parsing for a thousand would take all the time. */
export async function cpuPerDelivery(subscribers: number): Promise<number> {
  const [count, burst] = [20_000, 200];
  const expected = framesOf(SMALL, 0, count, false);
  const source = await startServer();
  const service = await startReorderer(source, SMALL, []);
  const readers = Array.from({ length: subscribers }, () => ({ bytes: 0, checksum: 0 }));
  for (const reader of readers) {
    const webSocket = new WebSocket(`${service.url.replace('http', 'ws')}/ordered`);
    onCleanUp(() => webSocket.terminate());
    const [{ socket }] = (await once(webSocket, 'upgrade')) as [IncomingMessage];
    socket.removeAllListeners('data').on('data', (chunk: Buffer) => {
      reader.bytes += chunk.length;
      reader.checksum = crc32(chunk, reader.checksum);
    });
  }
  const socket = await source.socket;
  const before = await cpuMicros(service);
  for (let sent = burst; sent <= count; sent += burst) {
    socket.write(framesOf(SMALL, sent - burst, sent, true));
    await until(() => readers.every(({ bytes }) => bytes >= (sent / count) * expected.length - 1));
  }
  const micros = (await cpuMicros(service)) - before;
  const checksum = crc32(expected);
  if (readers.some((it) => it.checksum !== checksum)) throw new Error('A subscriber got other bytes.');
  return micros / (count * subscribers);
}

/** Fills the default buffer with the target away, and then has the target take everything. */
export async function residentWhenFullMiB(shape: Shape, behindGap = false): Promise<{ value: number; note: string }> {
  const [source, port] = [await startServer(), await freePort()];
  // The feed has no message 0.
  const gap = behindGap ? ['--start', '0', '--gap-timeout', '1h'] : [];
  const service = await startReorderer(source, shape, ['--target', `ws://127.0.0.1:${port}`, ...gap]);
  const socket = await source.socket;
  const step = 64 * Math.round(100_000 / shape.bytes);
  let [sent, paused] = [0, false];
  while (!paused) {
    socket.write(framesOf(shape, sent, (sent += step), true));
    ({ paused } = await until(async () => {
      const stats = await service.json<Stats>('/stats');
      return (stats.paused || stats.received === sent) && stats;
    }));
  }
  const check = new OrderCheck(shape);
  await startServer((data) => check.take(data), port);
  await check.reaches(sent);
  return { value: service.residentMiB('peak'), note: `${sent.toLocaleString('en-US')} messages` };
}

export async function redisThroughput(instances: number, count: number): Promise<number> {
  const warmCount = count / 10;
  const [warm, timed] = [shuffledFrames(SMALL, 0, warmCount), shuffledFrames(SMALL, warmCount, warmCount + count)];
  const redis = await RedisServer.start();
  const sockets = await Promise.all(
    Array.from({ length: instances }, async () => {
      const source = await startServer();
      await startReorderer(source, SMALL, ['--target', redis.url, '--stream', 'feed']);
      return source.socket;
    }),
  );
  const send = async (frames: Buffer, total: number): Promise<void> => {
    for (const socket of sockets) socket.write(frames);
    await until(async () => Number(await askRedis(redis.port, 'XLEN', 'feed')) >= total);
  };
  await send(warm, warmCount);
  const startedMs = performance.now();
  await send(timed, warmCount + count);
  const perSecond = (1000 * count) / (performance.now() - startedMs);

  const check = new OrderCheck(SMALL);
  const entries = await askRedis<[string, string[]][]>(redis.port, 'XRANGE', 'feed', '-', '+');
  for (const [, [, message]] of entries) check.take(Buffer.from(message!));
  await check.reaches(warmCount + count);
  return perSecond;
}
