import { describeWith, REDIS, RedisServer, tempDir, until } from '@evenkeel/testing';
import { drained, posting, send, start } from './service.fixture';

function acrossARestart(flagsOf) {
  test('prints in order of arrival at the pace, across a stop and a kill', async () => {
    const flags = await flagsOf();
    const first = await start(...flags, '--pace', '1/h');
    for (const [n, queue] of [...'abcadefg'].entries())
      await first.json(`/receive-message?message=m${n}&queue=${queue}`);
    await until(async () => (await first.json('/stats')).delivered === 1);
    await first.kill();

    const began = performance.now();
    const second = await start(...flags, '--pace', '5/s');
    await until(() => second.lines.length >= 2);
    expect(await second.stop()).toBe(0);
    const third = await start(...flags, '--pace', '5/s');
    await drained(third);
    await third.stop();
    expect([first, second, third].flatMap((it) => it.lines).join()).toBe('m0,m1,m2,m3,m4,m5,m6,m7');
    expect(performance.now() - began).toBeGreaterThan(1200);
  });
}

describe('on SQLite', () => acrossARestart(() => ['--data-dir', tempDir()]));
describeWith(REDIS, 'on Redis', () => acrossARestart(async () => ['--redis-url', (await RedisServer.start()).url]));

test('escapes control characters, and loses nothing to a blocked or closed stdout', async () => {
  const flags = ['--data-dir', tempDir(), '--pace', 'none', '--ack-timeout', '300ms'];
  const service = await start(...flags);
  await send(service, 'q', 'a\nb\x1b[2J\u0085é', '');
  await until(() => service.lines.length === 2);
  expect(service.lines).toEqual(['a\\nb\\u001b[2J\\u0085é', '']);

  service.process.stdout.pause();
  const large = [...'abc'].map((letter) => letter.repeat(1e6));
  await send(service, 'q', ...large);
  await until(async () => (await service.json('/queues/q')).oldestAgeMs > 700);
  service.process.stdout.resume();
  await until(() => service.lines.length === 5);
  expect(service.lines.slice(2).join() === large.join()).toBe(true);

  service.process.stdout.destroy();
  await send(service, 'q', 'kept');
  await until(() => service.logged('cannot print, so messages are kept').length > 0);
  await service.stop();
  const next = await start(...flags);
  await until(() => next.lines.length > 0);
  expect(next.lines).toEqual(['kept']);
});

describe('the routes', () => {
  let service;
  beforeAll(async () => (service = await start('--pace', 'none', '--print', 'json', '--max-backlog', 1000)));

  const printed = async ({ id }) => {
    const line = await until(() => service.lines.find((it) => it.includes(`"${id}"`)));
    return JSON.parse(line);
  };
  const change = (name, body) => service.json(`/queues/${name}`, posting(body, 'PATCH'));

  test.each([
    ['message=a+b%2B%C3%A9&queue=x%2Fy', { queue: 'x/y', message: 'a b+é' }],
    ['message=&queue=', { queue: 'default', message: '' }],
    ['message=100%&other=1', { queue: 'default', message: '100%' }],
    ['message=%FF%00', { message: '/wA=', encoding: 'base64' }],
  ])('GET /receive-message?%s', async (query, line) => {
    expect(await printed(await service.json(`/receive-message?${query}`))).toMatchObject(line);
  });

  const batch = (...items) => ['/messages', posting([{ message: 'good' }, ...items])];
  test.each([
    [400, 'message: missing', '/receive-message?queue=a', {}],
    [400, 'message: expected one', '/receive-message?message=a&message=b', {}],
    [400, '256 bytes', `/receive-message?message=a&queue=${'é'.repeat(129)}`, {}],
    [413, '1 MiB', '/queues/a/messages', { method: 'POST', body: 'x'.repeat(2 ** 20 + 1) }],
    [
      415,
      'Content-Encoding',
      '/queues/a/messages',
      { method: 'POST', body: 'x', headers: { 'content-encoding': 'gzip' } },
    ],
    [400, '1.message', ...batch({ queue: 'a' })],
    [400, '1.message: expected well-formed', ...batch({ message: '\ud800' })],
    [400, '1.message: expected base64', ...batch({ message: '?', encoding: 'base64' })],
    [400, 'qeueu', ...batch({ qeueu: 'a', message: 'a' })],
    [413, '1,000', ...batch(...Array(1000).fill({ message: '' }))],
    [400, 'pace', '/queues/a', posting({ pace: 'fast' }, 'PATCH')],
    [400, 'deliver', '/queues/a', posting({ paused: false, deliver: 'http://127.0.0.1:1/' }, 'PATCH')],
    [400, 'id', '/queues/a/messages?id=1', { method: 'DELETE' }],
    [400, 'qeueu', '/dead-letters?qeueu=a', { method: 'DELETE' }],
    [409, '--deliver pull', '/leases', { method: 'POST' }],
  ])('%i: %s', async (status, detail, path, init) => {
    const { accepted } = await service.json('/stats');
    expect(await (await service.fetch(path, init)).json()).toMatchObject({
      status,
      detail: expect.stringContaining(detail),
    });
    expect(await service.json('/stats')).toMatchObject({ accepted });
  });

  test('HEAD stores nothing', async () => {
    const { accepted } = await service.json('/stats');
    expect((await service.fetch('/receive-message?message=a', { method: 'HEAD' })).status).toBe(200);
    expect(await service.json('/stats')).toMatchObject({ accepted });
  });

  test('a JSON message keeps every digit and the order of its fields, and only loses its spacing', async () => {
    const message = String.raw`{"id":12345678901234567890,"price":1.10,"2":"a \" b\\","1":[" "]}`;
    const post = (json) => ({ method: 'POST', body: `\ufeff[{"message":"text"}, {"message": ${json} }]` });
    for (const json of [message, message.replaceAll(',', ',\r\n\t').replaceAll(':', ' : ')]) {
      const [, receipt] = await service.json('/messages', post(json));
      expect(await printed(receipt)).toMatchObject({ message, contentType: 'application/json' });
    }
    const endless = post('['.repeat(20_000) + ']'.repeat(20_000));
    await expect(service.json('/messages', endless)).rejects.toThrow(/400.*1,000 levels/);
    for (const escapes of [2e6, 8e6]) {
      expect((await service.fetch('/messages', post(`[ "${'\\n'.repeat(escapes)}"]`))).status).toBe(413);
    }
  });

  test('a repeated idempotency key answers with the first id, on any route', async () => {
    const init = {
      method: 'POST',
      body: '{ "a": 1 }',
      headers: { 'idempotency-key': 'k', 'content-type': 'application/json' },
    };
    const first = await service.fetch('/queues/once/messages', init);
    const again = await service.fetch('/queues/once/messages', init);
    const { id } = await first.json();
    expect([first.status, again.status, await again.json()]).toEqual([201, 200, { id, duplicate: true }]);
    const repeated = posting([{ queue: 'once', message: 'b', idempotencyKey: 'k' }]);
    expect(await service.json('/messages', repeated)).toEqual([{ id, duplicate: true }]);
    expect(await printed({ id })).toMatchObject({ message: '{ "a": 1 }', contentType: 'application/json' });
  });

  test('pauses, lists, fills up, purges, paces and resumes', async () => {
    await drained(service);
    for (const name of ['p2', 'p1', 'p3']) await change(name, { paused: true });
    await send(service, 'p1', 'one', 'two', 'three');
    await send(service, 'p2', ...Array(997).fill('x'));
    const full = await service.fetch('/receive-message?message=a');
    expect([full.status, full.headers.get('retry-after')]).toEqual([429, '1']);
    expect(await service.json('/queues/p1?limit=1')).toMatchObject({
      depth: 3,
      state: 'paused',
      messages: [{ message: 'one' }],
    });

    const page = await service.fetch('/queues?limit=2');
    expect(await page.json()).toMatchObject([{ name: 'p1' }, { name: 'p2', depth: 997 }]);
    expect(await service.json(/<(.*)>/.exec(page.headers.get('link'))[1])).toMatchObject([{ name: 'p3' }]);
    expect(await service.json('/queues/p2/messages', { method: 'DELETE' })).toEqual({ deleted: 997 });

    await change('p1', { pace: '1/h', paused: false });
    await until(async () => (await service.json('/queues/p1')).depth === 2);
    expect(await service.json('/queues/p1')).toMatchObject({ pace: '1/h', timeToDrainMs: 7_200_000 });
    await change('p1', { pace: null });
    await drained(service);
    expect(await (await service.fetch('/metrics')).text()).toContain('queue_backlog 0\n');
  });
});
