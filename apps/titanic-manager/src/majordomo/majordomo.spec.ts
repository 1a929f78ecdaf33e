import { describeWith, PYZMQ, tempDir, until } from '@evenkeel/testing';
import { writeFileSync } from 'node:fs';
import { range, TestManager } from '../testing/manager.fixture';
import { Python } from '../testing/python.fixture';

const [READY, REQUEST, REPLY, HEARTBEAT, DISCONNECT] = ['\x01', '\x02', '\x03', '\x04', '\x05'];

describeWith(PYZMQ, 'the Majordomo face', () => {
  let python, manager, client;

  async function ask(service, ...frames) {
    client.send('MDPC01', service, ...frames);
    const [header, from, ...reply] = await client.next();
    expect([header, from]).toEqual(['MDPC01', service]);
    return reply;
  }

  const submit = async (service, ...frames) => (await ask('titanic.request', service, ...frames))[1];
  const outcome = (id) => until(async () => ask('titanic.reply', id).then((reply) => reply[0] !== '300' && reply));

  function startWorker(service, handle?) {
    const worker = python.open('DEALER', manager.at.broker);
    worker.say = (...frames) => worker.send('', 'MDPW01', ...frames);
    worker.requests = [];
    worker.onMessage = ([, , command, address, , ...body]) => {
      if (command !== REQUEST) return;
      worker.requests.push(body);
      worker.reply = (...frames) => worker.say(REPLY, address, '', ...frames);
      const reply = handle?.(body);
      if (reply) worker.reply(...reply);
    };
    worker.say(READY, service);
    return worker;
  }

  beforeAll(async () => {
    const config = `${tempDir()}/titanic.yaml`;
    const hasty = ['poisoned', 'hung', 'slow', 'retried'].map(
      (name) => `  ${name}: { ack-timeout: 500ms, max-attempts: 2 }`,
    );
    writeFileSync(config, ['retry-delay: 20ms', 'heartbeat: 200ms', 'services:', ...hasty].join('\n'));
    python = new Python();
    manager = await TestManager.start('--config', config);
    client = python.open('REQ', manager.at.broker);
  });

  test('RFC 9: request, reply and close, with bare status codes and ids in either case', async () => {
    const [status, id] = await ask('titanic.request', 'echo', 'a', '', '\xff\x00');
    expect([status, id]).toEqual(['200', expect.stringMatching(/^[\da-f]{32}$/)]);
    expect(await ask('titanic.reply', id)).toEqual(['300']);
    startWorker('echo', (body) => body);
    expect(await outcome(id.toUpperCase())).toEqual(['200', 'a', '', '\xff\x00']);
    expect(await ask('titanic.reply', id)).toEqual(['200', 'a', '', '\xff\x00']);
    expect(await ask('titanic.close', id.toUpperCase())).toEqual(['200']);
    expect(await ask('titanic.reply', id)).toEqual(['400']);
    expect(await ask('titanic.close', 'f'.repeat(32))).toEqual(['200']);
    expect(await ask('titanic.request')).toEqual(['400', expect.stringContaining('service name')]);
  });

  test('closing a request that has no reply cancels it', async () => {
    const [cancelled, kept] = [await submit('later', 'cancelled'), await submit('later', 'kept')];
    await ask('titanic.close', cancelled);
    const worker = startWorker('later', (body) => body);
    await outcome(kept);
    expect(worker.requests).toEqual([['kept']]);
    expect(await manager.json(`/requests/${cancelled}`)).toMatchObject({ state: 'cancelled' });
  });

  test('RFC 7 and 8: a plain request waits for a worker, and MMI tells whether there is one', async () => {
    expect(await ask('mmi.service', 'plain')).toEqual(['404']);
    expect(await ask('mmi.other')).toEqual(['501']);
    const reply = ask('plain', 'a', 'b');
    await manager.lane('plain', { workers: 0 });
    startWorker('plain', (body) => body.toReversed());
    expect(await reply).toEqual(['b', 'a']);
    expect(await ask('mmi.service', 'plain')).toEqual(['200']);
  });

  test('a worker whose connection closes has its work requeued at once', async () => {
    const first = startWorker('crashy');
    const id = await submit('crashy', 'x');
    await until(() => first.requests.length === 1);
    startWorker('crashy', () => ['second']);
    first.close();
    expect(await outcome(id)).toEqual(['200', 'second']);
    expect(await manager.json(`/requests/${id}`)).toMatchObject({ state: 'processed', attempts: 2, reply: 'second' });
  });

  test('a peer that names itself is heard when it connects again beside its old connection', async () => {
    for (let count = 0; count < 2; count++) {
      const named = python.open('REQ', manager.at.broker, { options: { IDENTITY: 'named' } });
      named.send('MDPC01', 'mmi.service', 'nobody');
      expect(await named.next()).toEqual(['MDPC01', 'mmi.service', '404']);
    }
  });

  test('a retry goes to another worker, and the first reply wins', async () => {
    const hung = startWorker('retried');
    const id = await submit('retried', 'x');
    await until(() => hung.requests.length === 1);
    const other = startWorker('retried', () => ['first']);
    expect(await outcome(id)).toEqual(['200', 'first']);
    other.close();
    const next = await submit('retried', 'y');
    hung.reply('late');
    await until(() => hung.requests.length === 2);
    hung.reply('y');
    await outcome(next);
    expect(await outcome(id)).toEqual(['200', 'first']);
  });

  test('a dead letter answers 500, and runs again when it is replayed', async () => {
    let isCured = false;
    const worker = startWorker('poisoned', (body) => isCured && body);
    const id = await submit('poisoned', 'x');
    expect(await outcome(id)).toEqual(['500']);
    expect(worker.requests).toHaveLength(2);
    isCured = true;
    expect(await manager.json('/dead-letters/replay', 'POST', JSON.stringify({ id }))).toEqual({ replayed: 1 });
    expect(await outcome(id)).toEqual(['200', 'x']);
  });

  test('when the workers are at fault, probes use up no attempts', async () => {
    let isWell = false;
    const workers = range(3).map(() => startWorker('hung', (body) => isWell && body));
    await manager.lane('hung', { workers: 3 });
    await Promise.all(range(5).map((index) => manager.json('/services/hung/requests', 'POST', String(index))));
    await manager.lane('hung', { state: 'probing' });
    await until(() => workers.flatMap(({ requests }) => requests).length >= 8);
    isWell = true;
    await manager.lane('hung', { state: 'ok', pending: 0, inFlight: 0, dead: 0 });
    expect(manager.service.logged('workers are not answering: probing with one message at a time')).toHaveLength(1);
  });

  test('only workers that beat are beaten to and expired, and a heartbeat extends a lease', async () => {
    const [mute, beating] = [startWorker('mute'), startWorker('slow')];
    const id = await submit('slow', 'x');
    await until(() => beating.requests.length === 1);
    const beats = setInterval(() => beating.say(HEARTBEAT), 50);
    await until(() => beating.received.filter(([, , command]) => command === HEARTBEAT).length >= 6).finally(() =>
      clearInterval(beats),
    );
    beating.reply('at last');
    await manager.shows(`/requests/${id}`, { state: 'processed', attempts: 1 });

    await until(() => beating.received.at(-1)[2] === DISCONNECT);
    expect([await ask('mmi.service', 'slow'), await ask('mmi.service', 'mute')]).toEqual([['404'], ['200']]);
    expect(mute.received).toEqual([]);
  });

  test('malformed and oversized messages are counted, and harm nobody', async () => {
    const { malformed } = await manager.json('/stats');
    const rude = python.open('DEALER', manager.at.broker);
    const messages = [
      ['junk'],
      ['', 'MDPC01'],
      ['', 'MDPW01'],
      ['', 'MDPW01', '\x09'],
      ['', 'MDPW01', READY, 'mmi.x'],
      ['', 'MDPW01', REPLY, 'x', ''],
      ['', 'EKT01', 'DONE', 'cut'],
    ];
    for (const frames of messages) rude.send(...frames);
    const half = 'x'.repeat(8 * 1024 * 1024);
    expect(await ask('titanic.request', 'big', half, half, 'x')).toEqual(['400', 'the message is over 16 MiB']);
    await manager.shows('/stats', { malformed: malformed + messages.length + 1 });
  });

  test('a reply after a restart, with no READY before it, completes its request', async () => {
    const worker = startWorker('patient');
    const id = await submit('patient', 'x');
    await until(() => worker.requests.length === 1);
    await manager.crash();
    worker.reply('still here');
    expect(await outcome(id)).toEqual(['200', 'still here']);
    expect(worker.received.at(-1)).toEqual(['', 'MDPW01', DISCONNECT]);
  });
});
