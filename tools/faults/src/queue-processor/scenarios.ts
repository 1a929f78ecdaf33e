import { REDIS, tempDir, until } from '@evenkeel/testing';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Rig } from '../rig';
import type { Scenario, Trial } from '../scenario';
import { Ledger } from './ledger';
import { PaceWatch } from './pace-watch';
import { startHook, startWorker, stdoutReader } from './receivers';
import { sendBadInput, Senders, UNKEYED_QUEUE } from './senders';

const WRONG_CLOCK_SECONDS = 3600;

const QUICK_RETRIES = [
  ...['--retry-delay', '10ms', '--max-retry-delay', '100ms'],
  ...['--max-attempts', 1000, '--ack-timeout', '2s'],
];

const named = (prefix: string, count: number): string[] => Array.from({ length: count }, (_, n) => `${prefix}-${n}`);

function begin(rig: Rig, ledger: Ledger, portionOf: (queue: string) => number): Trial {
  rig.fault('bad input', () => sendBadInput(rig));
  const senders = new Senders(rig, ledger, portionOf);
  return { acknowledged: () => ledger.acknowledged, finish: () => senders.stop().then(() => ledger.finish()) };
}

async function startTwoOnRedis(rig: Rig, flags: (string | number)[]): Promise<void> {
  const { url, server } = await rig.redis();
  // A link for each, so that one can be cut off while the other goes on.
  for (const redisUrl of [url, `redis://127.0.0.1:${await rig.link(server.port)}`]) {
    await rig.instance(['--redis-url', redisUrl, ...QUICK_RETRIES, ...flags]);
  }
}

const onSqlite: Scenario = {
  name: 'SQLite, to stdout, a webhook and a worker',
  async start(rig) {
    const paces = { perSecond: rig.isSoak ? 50 : 2000, queuePerSecond: 10, instances: 1 };
    const ledger = new Ledger(rig, [UNKEYED_QUEUE, ...named('print', 6), ...named('pull', 2), ...named('hook', 4)]);
    const pace = new PaceWatch(rig, paces);
    const hook = { deliver: await startHook(rig, ledger, pace), pace: `${paces.queuePerSecond}/s` };
    const config = join(tempDir(), 'queues.json');
    writeFileSync(config, JSON.stringify({ queues: { 'hook-*': hook, 'pull-*': { deliver: 'pull' } } }));
    const flags = ['--config', config, '--print', 'json', '--pace', `${paces.perSecond}/s`, ...QUICK_RETRIES];
    if (rig.isSoak) flags.push('--idempotency-window', '10s');

    const instance = await rig.instance(flags, { onStdout: stdoutReader(ledger, pace) });
    startWorker(rig, ledger, instance.url);
    rig.fault('start under a wrong clock', async () => {
      instance.setClock(WRONG_CLOCK_SECONDS);
      await instance.killAndStart();
      await until(async () => (await instance.service.json<{ delivered: number }>('/stats')).delivered > 0);
      instance.setClock(0);
      await instance.killAndStart();
    });
    return begin(rig, ledger, (queue) => (rig.isSoak || queue.startsWith('hook') ? 5 : 60));
  },
  plantedBugs: [
    { breaks: 'lost', find: '<= (state.purgedTo ?? 0)', replace: '> 0' },
    { breaks: 'pace', find: 'outageMs: 250', replace: 'outageMs: 1e5, catchUpMs: 1e4' },
    { breaks: 'recovery', find: 'Math.max(Date.now(), lastStepAt)', replace: 'Date.now()' },
  ],
};

const webhooksOnRedis: Scenario = {
  name: 'two instances on Redis, to a webhook under both paces',
  needs: [REDIS],
  async start(rig) {
    const paces = { perSecond: 200, queuePerSecond: 5, instances: 2 };
    const ledger = new Ledger(rig, [UNKEYED_QUEUE, ...named('tenant', 60)]);
    const hook = await startHook(rig, ledger, new PaceWatch(rig, paces));
    const limits = ['--pace', `${paces.perSecond}/s`, '--queue-pace', `${paces.queuePerSecond}/s`];
    await startTwoOnRedis(rig, ['--deliver', hook, ...limits]);
    return begin(rig, ledger, () => 3);
  },
  plantedBugs: [{ breaks: 'pace', find: 'state.pacedAt + queue.intervalMs)', replace: 'state.pacedAt)' }],
};

const workersOnRedis: Scenario = {
  name: 'two instances on Redis, to workers',
  needs: [REDIS],
  async start(rig) {
    const ledger = new Ledger(rig, [UNKEYED_QUEUE, ...named('jobs', 8)]);
    await startTwoOnRedis(rig, ['--deliver', 'pull', '--pace', 'none']);
    for (const { url } of rig.instances) startWorker(rig, ledger, url);
    return begin(rig, ledger, () => 80);
  },
  plantedBugs: [
    { breaks: 'order', find: "redis.call('LPUSH', queue.list", replace: "redis.call('RPUSH', queue.list" },
    { breaks: 'repeated', find: " or redis.call('HGET', KEY_IDS, key)", replace: '' },
  ],
};

export const scenarios: Scenario[] = [onSqlite, webhooksOnRedis, workersOnRedis];
