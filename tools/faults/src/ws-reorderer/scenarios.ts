import { askRedis, listen, onCleanUp, REDIS } from '@evenkeel/testing';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocketServer } from 'ws';
import type { Rig } from '../rig';
import type { Scenario, Trial } from '../scenario';
import { Checker } from './checker';
import { Feed, MAX_BUFFER_BYTES, MAX_MESSAGE_BYTES, type Shape } from './feed';

const POLL_MS = 200;
/** What comes this soon after a kill may still be the dead process's. */
const KILL_BLUR_MS = 2000;

const LIMITS = [
  ...['--max-buffer', `${MAX_BUFFER_BYTES / 1024}KiB`, '--replay-buffer', '1MiB', '--max-set-aside', '1MiB'],
  ...['--max-message', `${MAX_MESSAGE_BYTES / 1024}KiB`, '--ping-interval', '2s'],
];

/** Faults outlast the gap timeout, and still nothing may be skipped. */
async function resuming(rig: Rig, feed: Feed): Promise<string[]> {
  const source = `ws://127.0.0.1:${await rig.link(feed.port)}/?after={cursor}`;
  return ['--source', source, '--start', '1', '--gap-timeout', '2s', ...LIMITS];
}

function poll(step: () => Promise<unknown>): void {
  let isOver = false;
  onCleanUp(() => void (isOver = true));
  void (async () => {
    for (; !isOver; await sleep(POLL_MS)) await step();
  })();
}

async function begin(rig: Rig, shape: Shape): Promise<{ feed: Feed; checker: Checker; trial: Trial }> {
  const [feed, checker] = [await Feed.start(shape, rig.random), new Checker(rig, shape.keys)];
  rig.fault('bad input', (lasting) => (feed.sendBadInput(), lasting()));
  poll(() => Promise.all(rig.instances.map((instance) => checker.checkCounts(instance))));
  return { feed, checker, trial: { acknowledged: () => checker.messages, finish: () => checker.finish(feed) } };
}

/** Returns its URL. */
async function startTarget(rig: Rig, checkOfConnection: () => (text: string) => void): Promise<string> {
  const server = createServer();
  new WebSocketServer({ server }).on('connection', (webSocket) => {
    const check = checkOfConnection();
    webSocket.on('error', () => undefined).on('message', (data: Buffer) => check(data.toString()));
  });
  return `ws://127.0.0.1:${await rig.link(await listen(server))}`;
}

const withCursor: Scenario = {
  name: 'a replaying source with {cursor}, to a WebSocket target',
  async start(rig) {
    const { feed, checker, trial } = await begin(rig, { perSecond: rig.isSoak ? 1500 : 3000, keys: 1 });
    const target = await startTarget(rig, () => checker.run());
    await rig.instance([...(await resuming(rig, feed)), '--target', target]);
    if (rig.isSoak) poll(() => Promise.resolve(feed.broadcast('heartbeat'.repeat(200))));
    return trial;
  },
  plantedBugs: [
    { breaks: 'order', find: /if \(this.position !== void 0 && this.isBehind[^]*?this.hold\(message\);/, replace: '' },
    { breaks: 'lost', find: 'offer(this.safePosition', replace: 'offer(this.sequencer.position + 2000' },
    { breaks: 'wrong', find: 'void this.tally.duplicates++', replace: 'void 0' },
    { breaks: 'recovery', find: 'setTimeout(() => this.connect(),', replace: 'setTimeout(() => {},' },
  ],
};

const twoInstances: Scenario = {
  name: 'two instances, to a Redis Stream',
  needs: [REDIS],
  async start(rig) {
    const { feed, checker, trial } = await begin(rig, { perSecond: 2000, keys: 1 });
    const { url, server } = await rig.redis();
    const start = async (): Promise<unknown> =>
      rig.instance([...(await resuming(rig, feed)), '--target', url, '--stream', 'feed']);
    await start();
    await start();

    const check = checker.run();
    let lastId = '0-0';
    poll(async () => {
      const read = askRedis<[string, string[]][]>(server.port, 'XRANGE', 'feed', `(${lastId}`, '+', 'COUNT', 10_000);
      for (const [id, [, message]] of await read.catch(() => [])) {
        check(message!);
        lastId = id;
      }
    });
    return trial;
  },
  plantedBugs: [
    { breaks: 'repeated', find: "and 'l' or 'd'", replace: "and 'l' or 'a'" },
    { breaks: 'lost', find: /redis.call\('XADD'.*/, replace: 'if index ~= 50 then $& end' },
  ],
};

const lossyKeys: Scenario = {
  name: 'a lossy live feed of 20 keys, with gap markers',
  async start(rig) {
    const { feed, checker, trial } = await begin(rig, { perSecond: 2000, keys: 20, losesEvery: 499 });
    // A crash loses what is held, so a key may go on further ahead if it has not been heard of since one.
    const target = await startTarget(rig, () => checker.run((rig.instances[0]?.killedAtMs.at(-1) ?? 0) + KILL_BLUR_MS));
    const source = `ws://127.0.0.1:${await rig.link(feed.port)}`;
    const rules = ['--key', 'key', '--gap-timeout', '1s', '--on-gap', 'notify'];
    await rig.instance(['--source', source, '--target', target, ...rules, ...LIMITS]);
    return trial;
  },
  plantedBugs: [{ breaks: 'lost', find: /outlet.gap\(this.numbering.epoch.*/, replace: '' }],
};

export const scenarios: Scenario[] = [withCursor, twoInstances, lossyKeys];
