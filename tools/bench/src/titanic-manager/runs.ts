import type { Handler } from '@evenkeel/client/titanic';
import { Child, onCleanUp, PostgresServer, startService, tempDir, until, type RunningService } from '@evenkeel/testing';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Dealer, Pull, Push, Subscriber, type Readable, type Socket } from 'zeromq';
import { TitanicClient, TitanicWorker } from '../clients';
import { IN_FLIGHT, Load, MESSAGE_BYTES } from './load';

const SOCKETS = ['broker', 'intake', 'dispatch', 'pull', 'pub'] as const;
const DIGITALPY_WORKERS = 4;
const SENDS_AT_ONCE = { sendTimeout: 0, sendHighWaterMark: 0, linger: 0 };

type Endpoints = Record<(typeof SOCKETS)[number], string>;
type Manager = RunningService & Endpoints;

async function startManager(flags: (string | number)[] = []): Promise<Manager> {
  const service = await startService('titanic-manager', [
    ...SOCKETS.flatMap((it) => [`--${it}`, '127.0.0.1:0']),
    ...flags,
  ]);
  return Object.assign(
    service,
    service.logged('serving Majordomo')[0],
    service.logged('serving DigitalPy')[0] as Endpoints,
  );
}

const statsOf = (manager: Manager): Promise<{ processed: number; workers: number }> => manager.json('/stats');

function processed(count: number, ...managers: Manager[]): Promise<unknown> {
  return until(
    async () => (await Promise.all(managers.map(statsOf))).reduce((sum, it) => sum + it.processed, 0) >= count,
  );
}

function closing<Closable extends { close(): unknown }>(closable: Closable): Closable {
  onCleanUp(() => closable.close());
  return closable;
}

const startWorker = ({ broker }: Manager, handler: Handler): InstanceType<typeof TitanicWorker> =>
  closing(new TitanicWorker('bench', handler, { broker, prefetch: IN_FLIGHT }));

function listen(socket: Socket & Readable, address: string, handle: (frames: Buffer[]) => void): void {
  closing(socket).connect(address);
  void (async () => {
    for await (const frames of socket) handle(frames);
  })();
}

export interface Batched {
  count: number;
  call?: 'send' | 'request';
  bytes?: number;
  inFlight?: number;
  /** So many managers on one PostgreSQL, in place of one on SQLite. */
  onPostgres?: number;
}

export async function batchedThroughput({
  count,
  call = 'send',
  bytes,
  inFlight,
  onPostgres,
}: Batched): Promise<number> {
  const flags = onPostgres ? ['--database-url', (await PostgresServer.start()).url] : [];
  const managers = await Promise.all(Array.from({ length: onPostgres ?? 1 }, () => startManager(flags)));
  const load = new Load(count, bytes, inFlight);
  for (const manager of managers) {
    startWorker(manager, ({ body }) => (load.handled(body), call === 'request' ? body : undefined));
    await until(async () => (await statsOf(manager)).workers === 1);
  }
  const clients = managers.map(({ broker }) => closing(new TitanicClient({ broker })));
  let turn = 0;
  return load.run(
    (body) => clients[turn++ % clients.length]![call]('bench', body),
    () => processed(count, ...managers),
  );
}

/** Runs a script beside this file, and returns the line in which it says where it listens. */
function startScript(name: string): Promise<string> {
  const script = new Child(process.execPath, ['--import', 'tsx', fileURLToPath(new URL(name, import.meta.url))]);
  return until(() => script.lines[0]);
}

export async function plainThroughput(count: number, through: 'manager' | 'bare broker'): Promise<number> {
  const manager = through === 'manager' ? await startManager() : undefined;
  const broker = manager?.broker ?? (await startScript('bare-broker.ts'));
  const load = new Load(count);
  const [empty, worker, reply] = [Buffer.alloc(0), Buffer.from('MDPW01'), Buffer.of(3)];
  for (let index = 0; index < 16; index++) {
    const socket = new Dealer(SENDS_AT_ONCE);
    listen(socket, broker, ([, , , address, , body]) => {
      if (!body) return;
      load.handled(body);
      void socket.send([empty, worker, reply, address!, empty, empty]);
    });
    await socket.send([empty, worker, Buffer.of(1), 'bench']);
  }
  if (manager) await until(async () => (await statsOf(manager)).workers === 16);

  const client = new Dealer(SENDS_AT_ONCE);
  const unconfirmed: ((status: string) => void)[] = [];
  listen(client, broker, ([, , , status]) => unconfirmed.shift()!(String(status)));
  const envelope = ['', 'MDPC01', 'titanic.request', 'bench'].map((frame) => Buffer.from(frame));
  const submit = (body: Buffer): Promise<void> =>
    new Promise((resolve, reject) => {
      unconfirmed.push((status) => (status === '200' ? resolve() : reject(new Error(`refused with ${status}`))));
      void client.send([...envelope, body]);
    });
  return load.run(submit, manager && (() => processed(count, manager)));
}

export const startDigitalPyFace = (prefetch = IN_FLIGHT / DIGITALPY_WORKERS): Promise<Endpoints> =>
  startManager(['--prefetch', prefetch]);

export const startRelay = async (): Promise<Endpoints> => JSON.parse(await startScript('relay.ts')) as Endpoints;

export async function digitalPyThroughput(start: () => Promise<Endpoints>, count: number): Promise<number> {
  const at = await start();
  const load = new Load(count);
  const [work, done] = ['Echo~~Subject~Echo~DoEcho~', Buffer.from('Echo~~~~done~')] as const;
  for (let index = 0; index < DIGITALPY_WORKERS; index++) {
    const results = closing(new Push(SENDS_AT_ONCE));
    results.connect(at.pull);
    listen(
      new Pull(),
      at.dispatch,
      ([frame]) => void results.send(Buffer.concat([done, frame!.subarray(work.length)])),
    );
  }
  const subscriber = new Subscriber({ receiveHighWaterMark: 0 });
  subscriber.subscribe(done);
  listen(subscriber, at.pub, ([frame]) => load.handled(frame!.subarray(-MESSAGE_BYTES)));
  const intake = closing(new Push(SENDS_AT_ONCE));
  intake.connect(at.intake);
  // A manager publishes nothing in its first second, and a relay cannot say who has connected.
  await sleep(1200);
  return load.run((body) => void intake.send(Buffer.concat([Buffer.from(`${work}${randomUUID()}~`), body])));
}

export interface Backlogged {
  startMs: number;
  peakMiB: number;
  /** To work off the first 100,000. */
  microsecondsEach: number;
}

export async function withBacklog(size: number): Promise<Backlogged> {
  const flags = ['--data-dir', tempDir()];
  const filling = await startManager(flags);
  const client = closing(new TitanicClient({ broker: filling.broker }));
  const fill = new Load(size, MESSAGE_BYTES, 4 * IN_FLIGHT);
  await fill.run((body) => client.send('bench', body).then(() => fill.handled(body)));
  const fillingMiB = filling.residentMiB('peak');
  await filling.kill();

  const startedMs = performance.now();
  const manager = await startManager(flags);
  const startMs = performance.now() - startedMs;
  const sample = 100_000;
  let [next, firstMs] = [0, 0];
  const lastMs = await new Promise<number>((resolve, reject) =>
    startWorker(manager, ({ body }) => {
      firstMs ||= performance.now();
      if (body.readUInt32BE(body.length - 4) !== next)
        reject(new Error(`message ${next} was lost or came out of turn`));
      if (++next === sample) resolve(performance.now());
    }),
  );
  return {
    startMs,
    peakMiB: Math.max(fillingMiB, manager.residentMiB('peak')),
    microsecondsEach: ((lastMs - firstMs) * 1000) / sample,
  };
}
