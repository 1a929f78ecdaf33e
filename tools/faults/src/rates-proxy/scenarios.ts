import { askRedis, REDIS, until } from '@evenkeel/testing';
import { setTimeout as sleep } from 'node:timers/promises';
import { FAKETIME } from '../instance';
import { pick, type Rig } from '../rig';
import type { Scenario, Trial } from '../scenario';
import { auditLoneBudget, auditSharedBudget, auditSpentBudget, REFRESH_MS } from './calls';
import { EXPIRATION_MS, Readers } from './readers';
import { OUTAGES, Upstream } from './upstream';

const REFRESHES_PER_DAY = 86_400_000 / REFRESH_MS;
const CALLS_LEFT = 30;
const RECOVERY_MS = 20_000;
const TIMINGS = [
  '--refresh-timeout',
  `${REFRESH_MS}ms`,
  '--expiration-timeout',
  `${EXPIRATION_MS}ms`,
  '--wait-timeout',
  '900ms',
];

const BAD_READS: [path: string, status: number][] = [
  ['/rates?from=%ff%00&to=%', 400],
  ['/rates?pair=__proto__&maxAge=-1s', 400],
  [`/rates?pair=${'XXXYYY,'.repeat(8000)}`, 400],
  [`/convert?from=USD&to=JPY&amount=${'9'.repeat(10_000)}`, 400],
  ['/rates/history?pair=USD', 400],
  [`/rates?pair=${'USDJPY,'.repeat(10_000)}`, 431],
];

async function startUpstream(rig: Rig): Promise<{ upstream: Upstream; flags: string[] }> {
  const upstream = await Upstream.start();
  rig.fault('upstream outage', async (lasting, random) => {
    upstream.outage = pick(OUTAGES, random);
    await sleep(EXPIRATION_MS);
    await lasting();
    upstream.outage = undefined;
  });
  const url = `http://127.0.0.1:${await rig.link(upstream.port)}`;
  return { upstream, flags: ['--one-frame-url', url, '--history', rig.isSoak ? '10s' : '24h', ...TIMINGS] };
}

function startReading(rig: Rig, upstream: Upstream): Trial {
  rig.fault('bad input', async (_lasting, random) => {
    const { service } = pick(rig.instances, random);
    for (const [path, expected] of BAD_READS) {
      const response = await service.fetch(path, { headers: { connection: 'close' } });
      await response.body?.cancel();
      if (response.status !== expected) rig.violation('wrong', `${path.slice(0, 60)} gave ${response.status}`);
    }
  });
  const readers = new Readers(rig, upstream);
  return {
    acknowledged: () => readers.served,
    async finish() {
      const { calls } = upstream;
      const servesNewRates = (): boolean =>
        rig.instances.every((it) => (readers.newestSerial.get(it) ?? 0) > calls + 1);
      await until(servesNewRates, RECOVERY_MS).catch(() => {
        rig.violation('recovery', `no new rates within ${RECOVERY_MS} ms of the last fault`);
      });
    },
  };
}

export const scenarios: Scenario[] = [
  {
    name: 'one instance on SQLite, with no call to spare',
    needs: [FAKETIME],
    async start(rig) {
      const { upstream, flags } = await startUpstream(rig);
      const instance = await rig.instance([...flags, '--daily-quota', REFRESHES_PER_DAY]);
      rig.fault('crash loop across clock jumps', async (lasting) => {
        for (const offsetSeconds of [86_400, -86_400, 0]) {
          instance.setClock(offsetSeconds);
          await instance.killAndStart();
          await lasting();
        }
      });
      auditLoneBudget(rig, upstream, instance);
      return startReading(rig, upstream);
    },
    plantedBugs: [
      { breaks: 'stale', find: 'const lifeMs = bornAtMs', replace: 'const lifeMs = 500 + bornAtMs' },
      { breaks: 'wrong', find: '"price":${price},"timestamp"', replace: '"price":${Number(price)},"timestamp"' },
      { breaks: 'quota', find: 'union(page.spent, this.page.spent,', replace: 'union([], this.page.spent,' },
      { breaks: 'quota', find: 'Math.abs(stepMs) <= STEP_MS', replace: 'true' },
      {
        breaks: 'recovery',
        find: 'if (failures > 0) return retryAtMs',
        replace: 'if (failures > 0) return retryAtMs + 1e6',
      },
    ],
  },
  {
    name: 'three replicas on Redis',
    needs: [FAKETIME, REDIS],
    async start(rig) {
      const { upstream, flags } = await startUpstream(rig);
      const { url } = await rig.redis();
      for (let count = 0; count < 3; count++) {
        await rig.instance([...flags, '--daily-quota', REFRESHES_PER_DAY + 640, '--redis-url', url]);
      }
      const reading = startReading(rig, upstream);
      return {
        ...reading,
        async finish() {
          await reading.finish();
          await auditSharedBudget(rig, upstream);
        },
      };
    },
    plantedBugs: [{ breaks: 'pace', find: '{rates:${provider}}', replace: '{rates:${process.pid}}' }],
  },
  {
    name: 'two replicas that run out of quota',
    needs: [FAKETIME, REDIS],
    async start(rig) {
      const { upstream, flags } = await startUpstream(rig);
      const { url, server } = await rig.redis();
      const ledger = { format: 1, spent: [[Date.now(), REFRESHES_PER_DAY - CALLS_LEFT]], reserves: {}, schedules: {} };
      await askRedis(server.port, 'SET', 'evenkeel:{rates:one-frame}:ledger', JSON.stringify(ledger));
      for (let count = 0; count < 2; count++) {
        await rig.instance([...flags, '--daily-quota', REFRESHES_PER_DAY, '--redis-url', url]);
      }
      return {
        ...startReading(rig, upstream),
        runsDry: true,
        finish: () => auditSpentBudget(rig, upstream, CALLS_LEFT),
      };
    },
    plantedBugs: [{ breaks: 'quota', find: 'let left = quota', replace: 'let left = 2 * quota' }],
  },
];
