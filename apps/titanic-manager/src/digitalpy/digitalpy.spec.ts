import { describeWith, freePort, PYZMQ, until } from '@evenkeel/testing';
import { once } from 'node:events';
import { connect } from 'node:net';
import { range, TestManager } from '../testing/manager.fixture';
import { Python } from '../testing/python.fixture';

const PICKLE = '\x80\x04~\x00\xff~.';
const work = (flow, id, body = PICKLE) => `${flow}~~Subject~Echo~DoEcho~${id}~${body}`;
const done = (flow, id, body = PICKLE) => `${flow}~~~~done~${id}~${body}`;
const received = (flow, id) => `${flow}~~~~received~${id}~${PICKLE}`;
const idOf = (frame) => frame.split('~')[5];

describeWith(PYZMQ, 'the DigitalPy face', () => {
  let python, manager, intake, pull;
  const FLAGS = ['--ack-timeout', '700ms', '--retry-delay', '20ms', '--max-attempts', 3];

  async function startWorkers(count, answer, on = manager) {
    await on.shows('/stats', { workers: 0 });
    const workers = range(count).map(() => python.open('PULL', on.at.dispatch));
    for (const worker of workers) worker.onMessage = ([frame]) => answer?.(frame, worker);
    await on.shows('/stats', { workers: count });
    return workers;
  }

  /** Its `all` gives what was published up to now, by a marker that follows it. */
  async function subscribe(flow, on = manager, input = pull) {
    await on.shows('/stats', { published: { subscriptions: 0 } });
    const subscriber = python.open('SUB', on.at.pub, { topics: [flow] });
    await on.shows('/stats', { published: { subscriptions: 1 } });
    let markers = 0;
    subscriber.all = async () => {
      const marker = `${flow}~~~~marker~~${++markers}`;
      input.send(marker);
      await until(() => subscriber.frames.includes(marker));
      return subscriber.frames.filter((frame) => !frame.includes('~marker~'));
    };
    return subscriber;
  }

  beforeAll(async () => {
    python = new Python();
    manager = await TestManager.start(...FLAGS, '--subscriber-grace', '1s', '--require-ack', 'Durable');
    intake = python.open('PUSH', manager.at.intake);
    pull = python.open('PUSH', manager.at.pull);
  });

  test('work waits for workers, goes evenly and unchanged, and its result is published unchanged', async () => {
    const subscriber = await subscribe('Echo');
    const frames = range(30).map((id) => work('Echo', id));
    for (const frame of [...frames, frames[0]]) intake.send(frame);
    await manager.shows('/stats', { pending: 30, inFlight: 0, repeats: 1 });

    const workers = await startWorkers(3);
    await manager.shows('/stats', { inFlight: 12, pending: 18 });
    for (const worker of workers) {
      worker.onMessage = ([frame]) => pull.send(done('Echo', idOf(frame)));
      for (const frame of worker.frames) worker.onMessage([frame]);
    }
    await manager.shows('/stats', { pending: 0, inFlight: 0, processed: 30 });
    expect(new Set(workers.flatMap((worker) => worker.frames))).toEqual(new Set(frames));
    for (const worker of workers) expect(worker.frames.length).toBeGreaterThanOrEqual(6);
    expect((await subscriber.all()).sort()).toEqual(
      range(30)
        .map((id) => done('Echo', id))
        .sort(),
    );
  });

  test('the steps of one id go out one at a time, and a result after "received" ends no later step', async () => {
    const subscriber = await subscribe('Steps');
    const [worker] = await startWorkers(1);
    for (const frame of [work('Steps', 's', 'one'), work('Steps', 's', 'two'), work('Steps', '', 'no id')])
      intake.send(frame);
    expect([await worker.next(), await worker.next()]).toEqual([
      [work('Steps', 's', 'one')],
      [work('Steps', '', 'no id')],
    ]);

    pull.send(received('Steps', 's'));
    await until(() => worker.frames.includes(work('Steps', 's', 'two')));
    pull.send(done('Steps', 's', 'one'));
    expect(await subscriber.all()).toEqual([done('Steps', 's', 'one')]);
    expect((await manager.json('/requests/s')).state).not.toBe('processed');

    pull.send(done('Steps', 's', 'two'));
    await manager.lane('Steps', { pending: 0, inFlight: 0, dead: 0 });
    expect(await subscriber.all()).toEqual([done('Steps', 's', 'one'), done('Steps', 's', 'two')]);
    expect(worker.frames.filter((frame) => frame.endsWith('no id'))).toHaveLength(1);
  });

  test('the surplus result of a redelivery is dropped, but a second service may answer the same step', async () => {
    const subscriber = await subscribe('Twice');
    const [worker] = await startWorkers(1);
    intake.send(work('Twice', 't'));
    await until(() => worker.frames.length === 2);
    const other = `Twice~~Audit~~logged~t~${PICKLE}`;
    for (const frame of [done('Twice', 't', 'first'), other, done('Twice', 't', 'second'), other]) pull.send(frame);
    expect(await subscriber.all()).toEqual([done('Twice', 't', 'first'), other, other]);
    await manager.shows('/requests/t', { state: 'processed' });
  });

  test('a poison message dies among healthy ones, and a late result completes it', async () => {
    const subscriber = await subscribe('Mixed');
    const [worker] = await startWorkers(
      1,
      (frame) => frame.endsWith('poison') || pull.send(done('Mixed', idOf(frame))),
    );
    for (const id of range(20)) intake.send(work('Mixed', `m${id}`, id === 3 ? 'poison' : PICKLE));
    await manager.lane('Mixed', { pending: 0, inFlight: 0, dead: 1 });
    expect(await subscriber.all()).toHaveLength(19);
    expect(worker.frames.filter((frame) => frame.endsWith('poison'))).toHaveLength(3);
    expect(await manager.json('/dead-letters?service=Mixed')).toMatchObject([
      { id: 'm3', attempts: 3, body: work('Mixed', 'm3', 'poison') },
    ]);

    pull.send(done('Mixed', 'm3', 'late'));
    await manager.lane('Mixed', { dead: 0 });
    expect(await subscriber.all()).toContain(done('Mixed', 'm3', 'late'));
  });

  test('a message that silences a stock worker, known by its subscription, is not tried on the others', async () => {
    const flow = 'Fragile';
    const subscriber = await subscribe(flow);
    python.open('SUB', manager.at.pub, { topics: ['UPDATE_ROUTING_WORKERS~ROUTING_WORKER'] });
    const stopped = new Set();
    await startWorkers(3, (frame, worker) => {
      if (frame.endsWith('poison')) stopped.add(worker);
      if (!stopped.has(worker)) pull.send(done(flow, idOf(frame)));
    });
    for (const id of range(150)) intake.send(work(flow, `${flow}-${id}`, id === 5 ? 'poison' : PICKLE));

    await manager.lane(flow, { pending: 0, inFlight: 0, dead: 1 });
    expect(stopped.size).toBe(1);
    expect(new Set(await subscriber.all()).size).toBe(149);
  });

  test("a step whose result was taken for an earlier step's surplus is tried again on a stock worker", async () => {
    const own = await TestManager.start(...FLAGS);
    const [intake, pull] = [python.open('PUSH', own.at.intake), python.open('PUSH', own.at.pull)];
    const subscriber = await subscribe('Twice', own, pull);
    python.open('SUB', own.at.pub, { topics: ['UPDATE_ROUTING_WORKERS~ROUTING_WORKER'] });
    const [worker] = await startWorkers(1, undefined, own);
    intake.send(work('Twice', 'twice', 'one'));
    await until(() => worker.frames.length > 0);
    worker.onMessage = ([frame]) => pull.send(done('Twice', 'twice', frame.slice(-3)));
    await own.crash();
    await own.lane('Twice', { pending: 0, inFlight: 0 });

    intake.send(work('Twice', 'twice', 'two'));
    await until(() => subscriber.frames.length >= 2);
    expect(await subscriber.all()).toEqual(['one', 'two'].map((body) => done('Twice', 'twice', body)));
    await own.lane('Twice', { pending: 0, inFlight: 0, dead: 0 });
  });

  test('a frame that cannot be parsed is a dead letter on intake, and is published from --pull', async () => {
    const subscriber = await subscribe('new error');
    intake.send('not~a~frame');
    pull.send('new error,boom');
    expect(await subscriber.all()).toEqual(['new error,boom']);
    await manager.shows('/dead-letters', { length: 2, 1: { kind: 'malformed', body: 'not~a~frame' } });
    expect(await manager.json('/stats')).toMatchObject({ malformed: 2 });
    await manager.json('/dead-letters', 'DELETE');
  });

  test('a TCP probe is no worker', async () => {
    await startWorkers(1);
    const probe = connect(Number(new URL(manager.at.dispatch).port), '127.0.0.1');
    await once(probe, 'data');
    expect(await manager.json('/stats')).toMatchObject({ workers: 1 });
    await once(probe.end(), 'close');
    python.open('PULL', manager.at.dispatch);
    await manager.shows('/stats', { workers: 2 });
  });

  test('a frame that nobody hears is kept, and can be replayed', async () => {
    pull.send(done('Lonely', 'l'));
    await manager.shows('/unheard', { length: 1, 0: { id: 'l', topic: 'Lonely~~~~done' } });
    const subscriber = await subscribe('Lonely');
    expect(await manager.json('/unheard/replay?prefix=Other', 'POST')).toEqual({ replayed: 0 });
    expect(await manager.json('/unheard/replay?prefix=Lonely~', 'POST')).toEqual({ replayed: 1 });
    expect(await subscriber.next()).toEqual([done('Lonely', 'l')]);
    await manager.shows('/stats', { published: { unheard: 0, waiting: 0 } });
  });

  test('a slow subscriber holds up only its own topics, and then gets them in order', async () => {
    const quick = await subscribe('Quick');
    const slow = python.open('SUB', manager.at.pub, {
      topics: ['Slow'],
      reads: false,
      options: { RCVHWM: 1, RCVBUF: 4096 },
    });
    await manager.shows('/stats', { published: { subscriptions: 2 } });
    const frames = range(3500).map((index) => done('Slow', '', String(index).padEnd(4096)));
    for (const frame of frames) pull.send(frame);
    await quick.all();
    expect((await manager.json('/stats')).published.waiting).toBeGreaterThan(100);

    slow.startReading();
    await until(() => slow.received.length === frames.length);
    expect(slow.frames.map((frame) => parseInt(frame.split('~')[6]))).toEqual(range(frames.length));
  });

  test('a durable topic waits for a subscriber, and is published again until it is acknowledged', async () => {
    await startWorkers(1, (frame) => pull.send(done('Durable', idOf(frame))));
    intake.send(work('Durable', 'd'));
    await manager.lane('Durable~~~~done', { pending: 1 });
    const subscriber = await subscribe('Durable');
    expect([await subscriber.next(), await subscriber.next()]).toEqual([
      [done('Durable', 'd')],
      [done('Durable', 'd')],
    ]);
    pull.send(received('Durable', 'd'));
    await manager.lane('Durable~~~~done', { pending: 0, inFlight: 0, dead: 0 });
  });

  test('the surplus result of a redelivery is dropped after a restart too', async () => {
    const subscriber = await subscribe('Again');
    const [worker] = await startWorkers(1);
    intake.send(work('Again', 'a'));
    await until(() => worker.frames.length >= 2);
    pull.send(done('Again', 'a', 'first'));
    await subscriber.all();
    await manager.shows('/stats', { published: { waiting: 0 } });

    await manager.crash();
    await manager.shows('/stats', { published: { subscriptions: 1 } });
    pull.send(done('Again', 'a', 'second'));
    expect(await subscriber.all()).toEqual([done('Again', 'a', 'first')]);
    expect((await manager.json('/stats')).published.surplus).toBe(1);
  });

  test("a Subject's work survives kill -9, stops at --max-backlog, and each result is published once", async () => {
    const address = `tcp://127.0.0.1:${await freePort()}`;
    const subject = python.open('PUSH', address, { binds: true });
    const own = await TestManager.start('--subject', address.replace('127.0.0.1', 'localhost'), '--max-backlog', 20);
    const results = python.open('PUSH', own.at.pull);
    const subscriber = await subscribe('Crash', own, results);
    const [worker] = await startWorkers(1, undefined, own);
    for (const id of range(20)) subject.send(work('Crash', id));
    await until(() => worker.frames.length === 4);
    await own.shows('/stats', { pending: 16, inFlight: 4 });

    await own.crash();
    for (const id of range(30)) subject.send(work('Crash', 20 + id));
    await until(() => worker.frames.length === 8);
    expect(await own.json('/stats')).toMatchObject({ accepted: 0, pending: 16 });
    worker.onMessage = ([frame]) => results.send(done('Crash', idOf(frame)));
    for (const frame of worker.frames) worker.onMessage([frame]);

    await own.shows('/stats', { processed: 50, pending: 0, inFlight: 0 });
    expect((await subscriber.all()).sort()).toEqual(
      range(50)
        .map((id) => done('Crash', id))
        .sort(),
    );
  });
});
