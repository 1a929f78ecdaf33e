import { selfSignedCertificate, startService, tempDir, until } from '@evenkeel/testing';
import { createHmac } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { drained, Hook, posting, send, start } from '../service.fixture';

const SECRET = Buffer.from('a secret of at least 24 bytes');

describe('webhooks', () => {
  const certificate = selfSignedCertificate();
  let [hook, trusted, untrusted, service] = [];

  beforeAll(async () => {
    const serve = (identity) => Hook.start((listener) => createServer(identity, listener), 'https');
    [hook, trusted, untrusted] = [await Hook.start(), await serve(certificate), await serve(selfSignedCertificate())];
    // A message lists how to answer its deliveries, as in "500 429:1". After those it is taken.
    hook.answer = ({ queue, text }, response) => {
      const turn = hook.texts(queue).filter((it) => it === text).length - 1;
      const [action, retryAfter] = (text.split(' ')[turn] ?? '').split(':');
      if (action === 'cut') return response.destroy();
      if (action === 'hang') return;
      if (action === 'upgrade') return response.writeHead(101, { connection: 'upgrade', upgrade: 'other' }).end();
      if (action === 'drip') return response.write('and so on');
      response.writeHead(Number(action) || 200, {
        location: hook.url,
        ...(retryAfter && { 'retry-after': retryAfter }),
      });
      response.end(`because ${'x'.repeat(100_000)}`);
    };
    const config = `${tempDir()}/queue.yaml`;
    const queues = {
      'tls-*': { deliver: trusted.url, 'webhook-header': 'X-Own: 1' },
      'tls-bad': { deliver: untrusted.url },
      wide: { concurrency: 2 },
    };
    writeFileSync(config, JSON.stringify({ queues }));
    const flags = [
      '--config',
      config,
      '--deliver',
      hook.url,
      '--pace',
      'none',
      '--retry-delay',
      '10ms',
      '--max-attempts',
      4,
    ];
    flags.push(
      '--webhook-timeout',
      '1500ms',
      '--ack-timeout',
      '600ms',
      '--webhook-header',
      'Authorization: Bearer t0ken',
    );
    flags.push('--webhook-secret', `whsec_${SECRET.toString('base64')}`);
    service = await startService('queue-processor', flags, { env: { NODE_EXTRA_CA_CERTS: certificate.certFile } });
  });

  test('posts the stored bytes and type, signed, with the queue, id and headers', async () => {
    const body = Buffer.from([0xff, 0, 0xfe]);
    const init = { method: 'POST', body, headers: { 'content-type': 'image/png' } };
    const { id } = await service.json(`/queues/${encodeURIComponent('é\r\n/')}/messages`, init);
    const { headers, body: posted } = await until(() => hook.of('é\r\n/')[0]);
    const signed = Buffer.concat([Buffer.from(`${id}.${headers['webhook-timestamp']}.`), body]);
    expect(posted).toEqual(body);
    expect(headers).toMatchObject({
      authorization: 'Bearer t0ken',
      'content-type': 'image/png',
      'webhook-id': id,
      'webhook-signature': `v1,${createHmac('sha256', SECRET).update(signed).digest('base64')}`,
    });
  });

  test('keeps its connection between calls', async () => {
    // A 204 has no body. The other answers here are long enough to cost their connection.
    await send(service, 'kept', '204 a', '204 b', '204 c', '204 d');
    await drained(service);
    expect(hook.of('kept')).toHaveLength(4);
    expect(new Set(hook.of('kept').map((call) => call.fromPort)).size).toBeLessThan(4);
  });

  test('retries at the head, and spends no attempt on throttling or a wrong token', async () => {
    const scripts = {
      retried: '500 cut 408',
      held: '401 403 404 302 429 503:0',
      slow: 'hang upgrade',
      dripping: 'drip',
      asked: '429:1',
    };
    for (const [queue, script] of Object.entries(scripts)) await send(service, queue, script, 'next');
    await drained(service);
    const attempts = (queue) =>
      hook.of(queue).map(({ text, headers }) => (text === 'next' ? text : headers['evenkeel-attempt']));
    expect(Object.keys(scripts).map((queue) => attempts(queue).join(' '))).toEqual([
      '1 2 3 4 next',
      '1 1 1 1 1 1 1 next',
      '1 2 3 next',
      '1 next',
      '1 1 next',
    ]);
    expect(hook.of('asked')[1].at - hook.of('asked')[0].at).toBeGreaterThan(990);
    expect(new Set(hook.of('retried').map((call) => call.headers['webhook-id'])).size).toBe(2);
    expect(service.logged('queue held: check the webhook URL and token')).toHaveLength(4);
    expect(service.stderr).not.toContain('t0ken');
  });

  test('with concurrency, a slow call does not hold up the next ones', async () => {
    await send(service, 'wide', 'hang', 'a', 'b');
    await drained(service);
    expect(hook.texts('wide').indexOf('b')).toBe(2);
  });

  test('finds, pages, replays and deletes dead letters', async () => {
    const [{ id }] = await send(service, 'd1', '500 500 500 500', '422', 'fine');
    await drained(service);
    await send(service, 'd2', '422');
    await drained(service);
    const page = await service.fetch('/dead-letters?status=422&limit=1');
    expect(await page.json()).toMatchObject([
      { queue: 'd1', message: '422', attempts: 1, reason: expect.stringMatching(/^422 because x{400,500}$/) },
    ]);
    expect(await service.json(/<(.*)>/.exec(page.headers.get('link'))[1])).toMatchObject([{ queue: 'd2' }]);
    expect(await service.json(`/dead-letters?id=${id}`)).toMatchObject([{ status: 500, attempts: 4 }]);

    expect(await service.json('/dead-letters/replay?queue=d1', posting({ status: 500 }))).toEqual({ replayed: 1 });
    await drained(service);
    expect(hook.of('d1').at(-1).headers).toMatchObject({ 'webhook-id': id, 'evenkeel-attempt': '1' });
    expect(await service.json('/dead-letters?queue=d2', { method: 'DELETE' })).toEqual({ deleted: 1 });
    expect(await service.json('/dead-letters/replay', { method: 'POST' })).toEqual({ replayed: 1 });
  });

  test("posts over TLS to a pattern's own URL with its own headers, if a private CA vouches for it", async () => {
    await send(service, 'tls-good', 'hello');
    await send(service, 'tls-bad', 'hello');
    await drained(service);
    expect(trusted.calls.map(({ headers }) => [headers['x-own'], headers.authorization])).toEqual([['1', undefined]]);
    expect(untrusted.calls).toEqual([]);
    expect((await service.json('/dead-letters?queue=tls-bad'))[0].reason).toContain('self-signed');
  });
});

test('a call that a kill cut off is made again first, and --on-exhausted pause holds the queue', async () => {
  const hook = await Hook.start();
  const flags = [
    '--data-dir',
    tempDir(),
    '--deliver',
    hook.url,
    '--pace',
    'none',
    '--max-attempts',
    1,
    '--on-exhausted',
    'pause',
  ];
  hook.answer = () => undefined;
  const killed = await start(...flags);
  await send(killed, 'q', 'one', 'two');
  await until(() => hook.calls.length === 1);
  await killed.kill();

  hook.answer = (_, response) => response.writeHead(hook.calls.length === 2 ? 500 : 200).end();
  const service = await start(...flags);
  await until(async () => (await service.json('/queues/q')).state === 'paused');
  expect(await service.json('/queues/q')).toMatchObject({ depth: 2, lastFailure: '500 Internal Server Error' });
  await service.json('/queues/q', posting({ paused: false }, 'PATCH'));
  await drained(service);
  expect(hook.texts('q')).toEqual(['one', 'one', 'one', 'two']);
});
