import { onCleanUp, until } from '@evenkeel/testing';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Instance } from '../instance';
import type { Rig } from '../rig';
import type { Upstream } from './upstream';

export const REFRESH_MS = 500;

const RESERVE = 15;
const AUDIT_MS = 200;
const CALM_MS = 8 * REFRESH_MS;

interface Stats {
  quota: { used: number; reserved: number; limit: number };
  storeError: string | null;
}

/** Call it to begin a span, and call what it returns to check that the span held one call per refresh timeout at most. */
function paceFromNow(rig: Rig, upstream: Upstream, underWay: number): () => void {
  const [startMs, callsBefore] = [performance.now(), upstream.calls];
  return () => {
    const [spanMs, calls] = [Math.ceil(performance.now() - startMs), upstream.calls - callsBefore];
    if (calls > 1 + underWay + spanMs / REFRESH_MS) rig.violation('pace', `${calls} upstream calls in ${spanMs} ms`);
  };
}

/** With no call to spare, nothing may quicken the pace, and the budget must know of every call at every moment. */
export function auditLoneBudget(rig: Rig, upstream: Upstream, instance: Instance): void {
  const checkPace = paceFromNow(rig, upstream, 1);
  const audit = async (): Promise<void> => {
    checkPace();
    const { calls } = upstream;
    const stats = await instance.service.json<Stats>('/stats').catch(() => undefined);
    if (stats && stats.quota.used < calls)
      rig.violation('quota', `the budget counts ${stats.quota.used} of ${calls} calls`);
  };
  const timer = setInterval(() => void audit(), AUDIT_MS);
  onCleanUp(() => clearInterval(timer));
}

/** Once the faults are over, replicas make one instance's calls, and each knows of all that any has made. */
export async function auditSharedBudget(rig: Rig, upstream: Upstream): Promise<void> {
  const allStats = (): Promise<Stats[]> =>
    Promise.all(rig.instances.map(({ service }) => service.json<Stats>('/stats')));
  await until(async () => (await allStats()).every(({ storeError }) => storeError === null));
  const { calls } = upstream;
  const checkPace = paceFromNow(rig, upstream, rig.instances.length);
  await sleep(CALM_MS);
  checkPace();
  // What a killed replica drew from its reserve stays counted as reserved.
  const kills = rig.instances.flatMap(({ killedAtMs }) => killedAtMs).length;
  for (const { quota } of await allStats()) {
    const counted = quota.used + Math.min(quota.reserved, RESERVE * kills);
    if (counted < calls) rig.violation('quota', `the budget counts ${counted} of ${calls} calls`);
  }
}

/** Lets the readers use up the calls that were left, and go on asking. */
export async function auditSpentBudget(rig: Rig, upstream: Upstream, callsLeft: number): Promise<void> {
  await until(async () => {
    const { quota } = await rig.instances[0]!.service.json<Stats>('/stats');
    return quota.used + quota.reserved >= quota.limit;
  });
  await sleep(CALM_MS);
  if (upstream.calls > callsLeft)
    rig.violation('quota', `${upstream.calls} upstream calls, with ${callsLeft} left in the quota`);
}
