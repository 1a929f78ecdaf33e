import { PermanentError, Producer, RetryAfterError, Worker } from '@evenkeel/client/queue';
import { onCleanUp, until } from '@evenkeel/testing';
import { drained, posting, send, start } from '../service.fixture';

let service;
beforeAll(async () => {
  service = await start(
    '--deliver',
    'pull',
    '--pace',
    'none',
    '--ack-timeout',
    '1s',
    '--max-attempts',
    2,
    '--retry-delay',
    '10ms',
  );
});

const lease = (queue, more = {}, signal?) =>
  service.json('/leases', { ...posting({ queues: [queue], ...more }), signal });
const settle = (...reports) => service.fetch('/leases/settle', posting(reports));
const polls = (count) => until(async () => (await service.json('/stats')).polls === count);
const textsOf = ({ messages }) => messages.map((it) => it.message);

describe('over HTTP', () => {
  test('a waiting poll gets a new message, and one whose client has gone takes nothing', async () => {
    const leaving = new AbortController();
    const left = lease('a', {}, leaving.signal).catch(() => 'left');
    await polls(1);
    leaving.abort();
    await polls(0);
    const waiting = lease('a');
    await polls(1);
    await send(service, 'a', 'one', 'two');
    const [{ token, messages }] = await waiting;
    expect([await left, messages]).toMatchObject(['left', [{ message: 'one', attempts: 0 }]]);
    expect(await lease('a', { wait: '0' })).toEqual([]);

    expect(await (await settle({ token, outcome: 'ack' })).json()).toEqual({ settled: 1, stale: [] });
    const [second] = await lease('a');
    const mixed = await settle({ token, outcome: 'ack' }, { token: second.token, outcome: 'ack' });
    expect(await mixed.json()).toEqual({ settled: 1, stale: [token] });
  });

  test('a run that nobody settles comes back, and only a message that went alone is given up on', async () => {
    await send(service, 'b', 'poison', 'fine');
    const [run] = await lease('b', { run: 10 });
    const [alone] = await lease('b', { run: 10 });
    expect((await settle({ token: run.token, outcome: 'ack' })).status).toBe(409);
    const [rest] = await lease('b', { run: 10 });
    await settle({ token: rest.token, outcome: 'ack' });
    expect([run, alone, rest].map(textsOf)).toEqual([['poison', 'fine'], ['poison'], ['fine']]);
    expect(await service.json('/dead-letters?queue=b')).toMatchObject([
      { message: 'poison', reason: 'the lease expired' },
    ]);
  });
});

describe('evenkeel/queue', () => {
  const work = (handler, options = {}) => {
    const worker = new Worker(handler, { url: service.url, ...options });
    onCleanUp(() => worker.stop());
    return worker;
  };

  test("hands over each queue's messages in order, as the types that were sent", async () => {
    const seen = { c0: [], c1: [], c2: [] };
    work(({ queue, body }) => seen[queue].push(body), { queues: Object.keys(seen) });
    const bodies = [
      'text',
      '{"not":"parsed"}',
      Buffer.from([255]),
      Buffer.from('a'),
      null,
      ...Array.from({ length: 700 }, (_, n) => ({ n })),
    ];
    const producer = new Producer({ url: `${service.url}/` });
    await Promise.all(bodies.flatMap((body) => Object.keys(seen).map((queue) => producer.send(queue, body))));
    await drained(service);
    expect(seen).toEqual({ c0: bodies, c1: bodies, c2: bodies });
  });

  test('a bad message fails alone, and a failed call says why', async () => {
    work(() => undefined, { queues: ['d'] });
    const producer = new Producer({ url: service.url });
    const sends = ['x'.repeat(2 ** 20 + 1), undefined, 'good', 'good'].map((body) =>
      producer.send('d', body, { idempotencyKey: 'k' }),
    );
    expect(await Promise.allSettled(sends)).toMatchObject([
      { reason: { status: 413 } },
      { reason: { status: 400 } },
      { status: 'fulfilled' },
      { value: { duplicate: true } },
    ]);
    await expect(new Producer({ url: `${service.url}/wrong` }).send('d', '')).rejects.toThrow('no such route');
    await drained(service);
  });

  test('what a handler throws decides what follows', async () => {
    const seen = [];
    const errors = {
      flaky: [new Error('once')],
      busy: [1, 2, 3].map(() => new RetryAfterError(5)),
      bad: [new PermanentError('never')],
    };
    await send(service, 'e', 'first', 'flaky', 'busy', 'bad', 'last');
    work(
      ({ body, attempt }) => {
        seen.push(body + attempt);
        if (errors[body]?.length) throw errors[body].pop();
      },
      { queues: ['e'] },
    );
    await drained(service);
    expect(seen.join(' ')).toBe('first1 flaky1 flaky2 busy1 busy1 busy1 busy1 bad1 last1');
    expect(await service.json('/dead-letters?queue=e')).toMatchObject([{ message: 'bad', reason: 'never' }]);
  });

  test('a busy worker that stops leaves no lease behind', async () => {
    const queues = ['s0', 's1', 's2', 's3'];
    for (const queue of queues) await send(service, queue, ...Array.from({ length: 50 }, (_, n) => `${n}`));
    for (let round = 0; round < 10; round++) {
      let handled = 0;
      const worker = await new Promise((resolve) => {
        const it = work(() => ++handled > 4 + round && resolve(it), { queues, maxRun: 1 });
      });
      await new Promise((resolve) => setTimeout(resolve, round));
      await worker.stop();
      expect(await service.json('/stats')).toMatchObject({ inFlight: 0 });
    }
    for (const queue of queues) await service.fetch(`/queues/${queue}/messages`, { method: 'DELETE' });
  });

  test('renews the lease of a slow handler, and stops after it', async () => {
    const seen = [];
    await send(service, 'f', 'slow', 'later');
    const worker = work(
      async ({ body }) => {
        seen.push(body);
        await until(async () => (await service.json('/queues/f')).oldestAgeMs > 1500);
      },
      { queues: ['f'] },
    );
    await until(() => seen.length > 0);
    await worker.stop();
    expect(seen).toEqual(['slow']);
    expect(await service.json('/queues/f')).toMatchObject({
      depth: 1,
      inFlight: 0,
      messages: [{ message: 'later', attempts: 0 }],
    });
  });
});

test('stopping ends the waiting polls', async () => {
  const waiting = lease('g', { wait: '60s' });
  await polls(1);
  expect(await Promise.all([service.stop(), waiting])).toEqual([0, []]);
});
