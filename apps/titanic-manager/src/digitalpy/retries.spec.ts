import { describeWith, PYZMQ, tempDir, until } from '@evenkeel/testing';
import { writeFileSync } from 'node:fs';
import { range, TestManager } from '../testing/manager.fixture';
import { Python } from '../testing/python.fixture';

describeWith(PYZMQ, 'ordinary DigitalPy workers', () => {
  let manager, python, intake, pull;

  const send = (flow, id) => intake.send(`${flow}~~~~do~${flow}-${id}~body`);
  const answer = (frame) => pull.send(frame.replace('~do~', '~done~'));

  async function startWorkers(handle, processes = [python, python, python]) {
    await manager.shows('/stats', { workers: 0 });
    for (const process of processes) {
      const worker = process.open('PULL', manager.at.dispatch);
      worker.onMessage = ([frame]) => handle(frame, worker, process);
    }
    await manager.shows('/stats', { workers: processes.length });
  }

  /** Keeps healthy work coming until `isOver`, and then waits for all of it. */
  async function amidTraffic(flow, isOver) {
    let count = 0;
    await until(() => (send(flow, ++count), isOver()));
    await manager.shows(`/requests/${flow}-${count}`, { state: 'processed' });
    await manager.lane(flow, { pending: 0, inFlight: 0 });
  }

  beforeAll(async () => {
    const config = `${tempDir()}/titanic.yaml`;
    const flows = ['Dropped', 'Slow', 'Killed'].map((flow) => `  ${flow}: { ack-timeout: 400ms, retry-delay: 20ms }`);
    flows.push('  Brief: { ack-timeout: 100ms, retry-delay: 20ms, max-attempts: 2 }');
    writeFileSync(config, ['ack-timeout: 1h', 'flows:', ...flows].join('\n'));
    manager = await TestManager.start('--config', config);
    python = new Python();
    intake = python.open('PUSH', manager.at.intake);
    pull = python.open('PUSH', manager.at.pull);
  });

  test('a message that they drop gets every attempt', async () => {
    let tries = 0;
    await startWorkers((frame) => (frame.includes('unlucky') && ++tries < 5) || answer(frame));
    send('Dropped', 'unlucky');
    await amidTraffic('Dropped', () => tries >= 5);
    await manager.shows('/requests/Dropped-unlucky', { state: 'processed' });
    await manager.lane('Dropped', { dead: 0 });
  });

  test('a message that keeps two of them busy past the timeout is still tried on the third', async () => {
    const busy = new Set();
    let isDone = false;
    await startWorkers((frame, worker) => {
      if (frame.includes('long') && busy.size < 2) busy.add(worker);
      if (busy.has(worker)) return;
      isDone ||= frame.includes('long');
      answer(frame);
    });
    send('Slow', 'long');
    await amidTraffic('Slow', () => isDone);
    await manager.lane('Slow', { dead: 0 });
  });

  test('the work of one that is killed with -9 goes to the others', async () => {
    const doomed = new Python();
    const held = [];
    await startWorkers(
      (frame, _, process) => (process === doomed ? held.push(frame) : answer(frame)),
      [python, doomed],
    );
    for (const id of range(8)) send('Killed', id);
    await until(() => held.length > 0);
    await doomed.kill();
    for (const id of range(8)) await manager.shows(`/requests/Killed-${id}`, { state: 'processed' });
  });

  test('quick workers that fall behind are sent no more than the prefetch, and nothing twice', async () => {
    const frames = [];
    let answerable = 1000;
    await startWorkers((frame) => frames.push(frame) <= answerable && answer(frame));
    for (const id of range(1500)) send('Quick', id);
    await manager.lane('Quick', { pending: 488, inFlight: 12 });
    await manager.shows('/requests/Quick-1012', { state: 'pending', attempts: 0 });
    await until(() => frames.length >= 1012);
    expect(frames).toHaveLength(1012);

    answerable = Infinity;
    // An answer that comes before its work has left is for something else.
    pull.send('Quick~~~~stray~Quick-1012~body');
    frames.slice(1000).forEach(answer);
    await manager.lane('Quick', { pending: 0, inFlight: 0 });
    expect([frames.length, new Set(frames).size]).toEqual([1500, 1500]);
  });

  test('one worker gets its work oldest first, however its speed varies', async () => {
    const frames = [];
    const isSlow = () => frames.length % 100 > 95;
    await startWorkers(
      (frame) => (frames.push(frame), isSlow() ? setTimeout(answer, 8, frame) : answer(frame)),
      [python],
    );
    for (const id of range(4000)) send('Varying', id);
    await until(() => frames.length >= 4000);
    expect(frames.filter((frame, id) => !frame.includes(`~Varying-${id}~`))).toEqual([]);
    await manager.lane('Varying', { pending: 0, inFlight: 0 });
  });

  test("a flow's own policy holds for that flow alone", async () => {
    await startWorkers(() => undefined);
    for (const flow of ['Patient', 'Brief']) send(flow, 1);
    await manager.shows('/requests/Brief-1', { state: 'dead', attempts: 2 });
    await manager.shows('/requests/Patient-1', { state: 'in-flight', attempts: 1 });
  });
});
