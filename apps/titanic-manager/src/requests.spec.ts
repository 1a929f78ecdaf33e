import { Child, until } from '@evenkeel/testing';
import { setTimeout as sleep } from 'node:timers/promises';
import { range, TestManager } from './testing/manager.fixture';

let manager, client;
const post = (path, body, headers?) => manager.service.fetch(path, { method: 'POST', body, headers });

beforeAll(async () => {
  manager = await TestManager.start(
    '--ack-timeout',
    '1s',
    '--retry-delay',
    '10ms',
    '--max-attempts',
    2,
    '--retention',
    '2s',
    '--max-backlog',
    2000,
  );
  client = manager.client();
});

describe('evenkeel/titanic', () => {
  test('replies are pushed to their callers, frame by frame, and then closed', async () => {
    manager.worker('reverse', async ({ frames }) => frames.toReversed(), { concurrency: 50 });
    const replies = await Promise.all(
      range(1000).map((index) => client.request('reverse', ['', Buffer.from(String(index))])),
    );
    expect(replies.map(({ frames }) => frames.join())).toEqual(range(1000).map((index) => `${index},`));
    await until(() =>
      client.reply(replies[0].id).then(
        () => false,
        ({ code }) => code === 'unknown',
      ),
    );
  });

  test("an id of the caller's own runs once, until its retention is over", async () => {
    let runs = 0;
    manager.worker('once', () => `run ${++runs}`);
    const ask = async (by = client) => String((await by.request('once', 'x', { id: 'order-1' })).body);
    expect(await Promise.all([ask(), ask(), ask(manager.client())])).toEqual(['run 1', 'run 1', 'run 1']);
    expect(String((await manager.client().reply('order-1')).body)).toBe('run 1');
    client.forget('order-1');
    await until(async () => (await manager.service.fetch('/requests/order-1')).status === 404);
    expect(await ask()).toBe('run 2');
  });

  test('a handler that throws is tried again, and its last error reaches the caller', async () => {
    manager.worker('flaky', ({ attempt, body }) =>
      attempt === 2 && String(body) === 'good' ? 'ok' : Promise.reject(new Error('bad\0luck')),
    );
    expect(String((await client.request('flaky', 'good')).body)).toBe('ok');
    await expect(client.request('flaky', 'bad')).rejects.toMatchObject({
      code: 'dead',
      message: expect.stringContaining('bad luck'),
    });
  });

  test('leases are extended for running and prefetched jobs alike, but not for ever', async () => {
    manager.worker('slow', ({ attempt }) => sleep(800, String(attempt)));
    manager.worker('stuck', () => new Promise(() => undefined), { timeoutMs: 100 });
    const stuck = client.request('stuck', '').catch(({ message }) => message);
    const replies = await Promise.all(range(3).map(() => client.request('slow', '')));
    expect(replies.map(({ body }) => String(body))).toEqual(['1', '1', '1']);
    expect(await stuck).toContain('ran for over 100 ms');
  });

  test('a worker that closes finishes its job, and hands the rest back at no cost', async () => {
    let release;
    const leaving = manager.worker('handover', () => new Promise((resolve) => (release = resolve)));
    const replies = Promise.all(range(2).map(() => client.request('handover', '')));
    await manager.lane('handover', { inFlight: 2 });
    await until(() => release);
    const closed = leaving.close();
    release('first');
    await closed;
    manager.worker('handover', ({ attempt }) => `attempt ${attempt}`);
    expect((await replies).map(({ body }) => String(body))).toEqual(['first', 'attempt 1']);
  });

  test('takes 16 MiB, and names what is wrong with a call', async () => {
    manager.worker('size', ({ body }) => body, { timeoutMs: 30_000 });
    const largest = Buffer.alloc(16 * 1024 * 1024, 7);
    expect((await client.request('size', largest)).body.equals(largest)).toBe(true);
    await expect(client.send('size', [largest, 'x'])).rejects.toThrow('over 16 MiB');
    await expect(client.send('mmi.x', '')).rejects.toThrow('service name');
    await expect(client.send('size', { a: 1 })).rejects.toThrow('a body is a string');
    await expect(client.reply('a b')).rejects.toThrow('an id is');
    await expect(client.request('nobody', '', { id: 'waits', timeoutMs: 1 })).rejects.toMatchObject({
      code: 'timeout',
      id: 'waits',
    });
    client.forget('waits');
  });
});

describe('HTTP', () => {
  test('a request goes from pending to in flight to processed', async () => {
    const first = await post('/services/a%2Fb/requests', 'héllo', { 'idempotency-key': 'mine' });
    expect([first.status, first.headers.get('location'), await first.json()]).toEqual([
      202,
      '/requests/mine',
      { id: 'mine', repeat: false },
    ]);
    expect((await post('/services/a%2Fb/requests?id=mine', 'héllo')).status).toBe(200);
    expect(await manager.json('/requests/mine')).toMatchObject({
      service: 'a/b',
      state: 'pending',
      attempts: 0,
      reply: null,
    });

    let release;
    manager.worker('a/b', ({ body }) => new Promise((resolve) => (release = () => resolve(body))));
    await until(() => release);
    expect(await manager.json('/requests/mine')).toMatchObject({ state: 'in-flight', attempts: 1 });
    release();
    await manager.shows('/requests/mine', { state: 'processed', attempts: 1, reply: 'héllo', encoding: 'utf8' });
  });

  test('dead letters are paged oldest first, and replayed or deleted by filter', async () => {
    const broken = manager.worker('doomed', () => Promise.reject(new Error('no')));
    await Promise.all(range(3).map((index) => client.send('doomed', Buffer.of(255, index), { id: `d${index}` })));
    await manager.lane('doomed', { dead: 3 });
    await broken.close();
    const page = await manager.service.fetch('/dead-letters?service=doomed&limit=2');
    expect(await page.json()).toMatchObject([
      { id: 'd0', attempts: 2, reason: 'no', body: '/wA=', encoding: 'base64' },
      { id: 'd1' },
    ]);
    expect(await manager.json(/<(.+)>/.exec(page.headers.get('link'))[1])).toMatchObject([{ id: 'd2' }]);

    expect((await manager.service.fetch('/dead-letters?servise=doomed', { method: 'DELETE' })).status).toBe(400);
    expect(await manager.json('/dead-letters?id=d1', 'DELETE')).toEqual({ deleted: 1 });
    expect(await manager.json('/dead-letters/replay?service=doomed', 'POST')).toEqual({ replayed: 2 });
    await manager.lane('doomed', { pending: 2, dead: 0 });
    expect(await manager.service.fetch('/metrics').then((it) => it.text())).toContain('\ntitanic_dead 2\n');
  });

  test('past --max-backlog requests are refused, and acknowledgements still drain it', async () => {
    const outcomes = await Promise.allSettled(range(2100).map(() => client.send('piled', 'x')));
    expect(outcomes.at(-1).reason).toMatchObject({
      code: 'refused',
      message: expect.stringContaining('--max-backlog'),
    });
    expect(await manager.json('/stats')).toMatchObject({ pending: 2000 });
    expect((await post('/services/piled/requests')).status).toBe(503);
    manager.worker('piled', () => undefined, { prefetch: 500 });
    await manager.lane('piled', { pending: 0, inFlight: 0 });
    expect((await post('/services/piled/requests')).status).toBe(202);
  });
});

test('a socket in use ends the start with one sentence', async () => {
  const other = await TestManager.prepare('--pull', manager.at.pull, '--port', 0, '--log-level', 'warn');
  const child = Child.ofBin('titanic-manager', other.args);
  expect(await child.exited).toBe(1);
  expect(child.stderr).toBe(
    `titanic-manager cannot start: ${manager.at.pull} is in use: choose another with --pull.\n`,
  );
});

test('on SIGTERM it waits for a reply that is on its way, and exits with 0', async () => {
  let exited;
  manager.worker('last', () => {
    exited ??= manager.service.stop();
    return sleep(100, 'in time');
  });
  expect(String((await client.request('last', '')).body)).toBe('in time');
  expect(await exited).toBe(0);
});
