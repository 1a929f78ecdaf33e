import { createLog } from '@evenkeel/logging';
import { onCleanUp, onPath, until } from '@evenkeel/testing';
import { execFileSync } from 'node:child_process';
import { request } from 'node:http';
import { Intake, newMessage } from './intake/intake';
import { drained, Hook, posting, send, start } from './service.fixture';

test('past 128 MiB of messages that wait to be written, senders get 429 until the store catches up', async () => {
  let catchUp;
  const writing = new Promise((resolve) => (catchUp = resolve));
  const slowStore = { append: (batches) => writing.then(() => batches.map(() => new Map())) };
  const intake = new Intake({ stores: [slowStore] }, createLog('test', 'silent'));
  const body = Buffer.alloc(2 ** 20);
  const accept = () => intake.accept([newMessage('q', body, 'image/png')]);

  const waiting = Array.from({ length: 128 }, accept);
  await expect(accept()).rejects.toMatchObject({ status: 429 });
  catchUp();
  await Promise.all(waiting);
  await accept();
  expect(intake.accepted).toBe(129);
});

test('past 1,000 waiting polls, the next gets 429', async () => {
  const service = await start('--deliver', 'pull');
  const polls = [];
  onCleanUp(() => polls.forEach((poll) => poll.destroy()));
  while (polls.length < 1000) {
    for (let count = 0; count < 250; count++) {
      const poll = request(`${service.url}/leases`, { method: 'POST' }).on('error', () => undefined);
      polls.push(poll.end('{"wait":"60s"}'));
    }
    await until(async () => (await service.json('/stats')).polls === polls.length);
  }
  const poll = () => service.fetch('/leases', posting({ wait: '0' }));
  expect(await (await poll()).json()).toMatchObject({ status: 429, detail: expect.stringContaining('1000 polls') });
  polls[0].destroy();
  await until(async () => (await poll()).ok);
});

describe('with --default-queue and no worker', () => {
  let service;
  beforeAll(async () => (service = await start('--deliver', 'pull', '--default-queue', 'inbox')));

  test('a message that names no queue goes to that one, on either route', async () => {
    await service.json('/receive-message?message=one');
    await service.json('/messages', posting([{ message: 'two' }]));
    expect(await service.json('/queues/inbox')).toMatchObject({ messages: [{ message: 'one' }, { message: 'two' }] });
  });

  test('/metrics, /stats and a page of /queues do not grow with the queues', async () => {
    await service.json(
      '/messages',
      posting(Array.from({ length: 1000 }, (_, n) => ({ queue: `tenant-${n}`, message: '' }))),
    );
    await service.json('/queues/tenant-1');
    for (const path of ['/metrics', '/stats'])
      expect(await (await service.fetch(path)).text()).not.toContain('tenant-');
    expect(await service.json('/queues')).toHaveLength(100);
    expect((await service.fetch('/queues?limit=100000')).status).toBe(400);
  });
});

describe('with a webhook', () => {
  let [hook, service] = [];
  const held = [];
  beforeAll(async () => {
    hook = await Hook.start();
    service = await start('--deliver', hook.url, '--pace', 'none', '--max-in-flight', 2);
  });
  beforeEach(() => (hook.answer = (_, response) => held.push(response)));
  const answerAll = () => {
    hook.answer = (_, response) => response.end();
    for (const response of held.splice(0)) response.end();
  };

  test('--max-in-flight holds across queues', async () => {
    await service.json('/messages', posting([...'abcde'].map((queue) => ({ queue, message: queue }))));
    await until(() => held.length >= 2);
    held.shift().end();
    await until(() => hook.calls.length >= 3);
    expect(await service.json('/stats')).toMatchObject({ inFlight: 2, backlog: 4 });
    answerAll();
    await drained(service);
    expect(hook.calls).toHaveLength(5);
  });

  (onPath('prlimit') ? test : test.skip)('a full disk gives 503, and nothing is lost or repeated', async () => {
    const limitFiles = (size) => execFileSync('prlimit', [`--pid=${service.process.pid}`, `--fsize=${size}:`]);
    await send(service, 'q', 'one', 'two');
    await until(() => held.length === 1);
    limitFiles(0);
    answerAll();
    expect((await service.fetch('/receive-message?queue=q&message=refused')).status).toBe(503);
    await until(async () => (await service.fetch('/readyz')).status === 503);

    limitFiles('unlimited');
    await send(service, 'q', 'three');
    await drained(service);
    expect(hook.texts('q')).toEqual(['one', 'two', 'three']);
    expect((await service.fetch('/readyz')).status).toBe(200);
  });
});
