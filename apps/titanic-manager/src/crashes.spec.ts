import { Postgres } from '@evenkeel/database';
import {
  Child,
  describeWith,
  FaultProxy,
  onCleanUp,
  POSTGRES,
  PostgresServer,
  PYZMQ,
  seededRandom,
  startService,
  tempDir,
  until,
} from '@evenkeel/testing';
import { existsSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { migrations } from './store/schema';
import { range, TestManager } from './testing/manager.fixture';
import { Python } from './testing/python.fixture';

/** Keeps 200 requests out until it is stopped, and checks each reply. A refusal is tried again under the same id. */
function keepAsking(client) {
  const load = { answered: 0, isStopping: false };
  const loops = range(200).map(async (loop) => {
    for (let count = 0; !load.isStopping; count++) {
      const id = `${loop}-${count}`;
      const ask = () =>
        client
          .request('echo', id, { id })
          .catch((error) => (error.code === 'refused' ? sleep(50).then(ask) : Promise.reject(error)));
      expect(String((await ask()).body)).toBe(id);
      load.answered++;
    }
  });
  const all = Promise.all(loops);
  load.answers = (count) => Promise.race([all, ((goal) => until(() => load.answered >= goal))(load.answered + count)]);
  load.stop = () => ((load.isStopping = true), all);
  return load;
}

test('every request gets its reply through kill -9 at random moments, the very first start among them', async () => {
  const random = seededRandom(3);
  const manager = await TestManager.prepare();
  for (const file of ['titanic.db', 'titanic.db-wal']) {
    const starting = Child.ofBin('titanic-manager', [...manager.args, '--port', 0]);
    await until(() => existsSync(`${manager.dataDir}/${file}`));
    await starting.kill();
  }
  await manager.start();
  manager.worker('echo', ({ body }) => body, { prefetch: 50 });
  const load = keepAsking(manager.client());
  for (let crashes = 0; crashes < 3; crashes++) {
    await load.answers(1 + 1000 * random());
    await manager.crash();
  }
  await load.stop();
  await manager.shows('/stats', { pending: 0, inFlight: 0, dead: 0 });
});

describeWith([POSTGRES, PYZMQ], 'managers on one PostgreSQL', () => {
  let server;
  beforeAll(async () => {
    server = await PostgresServer.start();
  });

  test('time out a delivery whose row was freed behind their back', async () => {
    const url = await server.createDatabase();
    const manager = await TestManager.start('--database-url', url, '--ack-timeout', '1s', '--retry-delay', '20ms');
    const database = await Postgres.open({ url, migrations });
    onCleanUp(() => database.close());
    const python = new Python();
    const worker = python.open('PULL', manager.at.dispatch);
    python.open('PUSH', manager.at.intake).send('Echo~~~~do~1~body');
    await worker.next();
    await database.sql(`UPDATE message SET state = 'waiting'`);
    expect(await worker.next()).toEqual(['Echo~~~~do~1~body']);
  });

  async function startBehindProxy(options) {
    const proxy = await FaultProxy.start(server.port);
    const url = (await server.createDatabase()).replace(`:${server.port}`, `:${proxy.port}`);
    const { args } = await TestManager.prepare('--database-url', url);
    const service = await startService('titanic-manager', args, options);
    const told = (message, part) => until(() => service.logged(message).some((line) => line.part === part));
    const submit = () => service.fetch('/services/echo/requests', { method: 'POST' });
    expect((await submit()).status).toBe(202);
    return { proxy, service, told, submit };
  }

  test('tell of a stalled store, and are not ready, even with nothing to commit', async () => {
    const { proxy, service, told, submit } = await startBehindProxy();
    const readiness = async () => (await service.fetch('/readyz')).json();
    proxy.set('stall');
    await told('stalled', 'store');
    expect(await readiness()).toMatchObject({ status: 503, detail: 'Nothing can be stored: the store has stalled.' });
    expect(service.logged('stalled')).toMatchObject([{ part: 'store' }]);
    const stalled = submit();
    proxy.set('pass');
    await stalled;
    await told('moving again', 'store');
    await until(async () => (await readiness()).status === 'ready');
  });

  test('tell of a stalled main loop, also after the monitor has lost its connection', async () => {
    const dir = tempDir();
    const freezer = `process.on('SIGUSR2', () => {
      while (!require('fs').existsSync(__dirname + '/thawed')) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
    });`;
    writeFileSync(`${dir}/freezer.cjs`, freezer);
    const { proxy, service, told, submit } = await startBehindProxy({ env: { NODE_OPTIONS: `-r ${dir}/freezer.cjs` } });
    await until(() => {
      proxy.cut();
      return service.logged('the monitor cannot read the store').length > 0;
    });
    await until(async () => (await submit()).ok);

    service.process.kill('SIGUSR2');
    await told('stalled', 'main loop');
    writeFileSync(`${dir}/thawed`, '');
    await told('moving again', 'main loop');
    expect((await service.json('/stats')).monitor).toMatchObject({ running: true, restarts: 0 });
  });

  test('lose nothing when the leader, and then the database, is killed under load', async () => {
    const first = await TestManager.start('--database-url', server.url);
    const sameSockets = ['intake', 'dispatch', 'pull', 'pub'].flatMap((flag) => [`--${flag}`, first.at[flag]]);
    const second = await TestManager.start('--database-url', server.url, ...sameSockets);
    expect(await second.json('/stats')).toMatchObject({ servesDigitalPy: false });
    const python = new Python();
    python.open('PUSH', first.at.intake).send('Echo~~~~do~1~body');
    await second.shows('/stats', { pending: 1 });

    const far = second.worker('far', () => 'from the other manager');
    expect(String((await first.client().request('far', '')).body)).toBe('from the other manager');
    await far.close();

    const broker = [first.at.broker, second.at.broker];
    first.worker('echo', ({ body }) => body, { broker, prefetch: 50 });
    const load = keepAsking(first.client({ broker }));
    await first.shows('/stats', { workers: 1 });
    await load.answers(1000);
    await first.service.kill();
    await load.answers(1000);
    await second.shows('/stats', { servesDigitalPy: true });

    await server.kill();
    await until(async () => (await second.service.fetch('/readyz')).status === 503);
    await server.start();
    await load.answers(1000);
    await load.stop();

    const worker = python.open('PULL', first.at.dispatch);
    expect(await worker.next()).toEqual(['Echo~~~~do~1~body']);
    python.open('PUSH', first.at.pull).send('Echo~~~~received~1~');
    await second.shows('/stats', { pending: 0, inFlight: 0, dead: 0 });
    expect((await second.service.fetch('/readyz')).status).toBe(200);
    expect(await second.service.stop()).toBe(0);
  });
});
