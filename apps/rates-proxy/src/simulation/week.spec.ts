import { readFileSync } from 'node:fs';
import { RECOVERY_MS, Week } from './week.fixture';
import { DEFAULT_RULES } from './world.fixture';

const SEED = Number(process.env.SEED ?? 1);

const outages = [
  { hour: 10, minutes: 20, what: 'timeout' },
  { hour: 36, minutes: 24 * 60, what: 'network' },
  { hour: 82, minutes: 180, what: 'quota' },
  { hour: 110, minutes: 60, what: 'refused' },
  { hour: 130, minutes: 9, what: 'garbled' },
];
const crashLoops = [
  { hour: 14, minutes: 60, what: 'crash-loop' },
  { hour: 40, minutes: 120, what: 'crash-loop' },
];
const flapping = Array.from({ length: 60 }, (_, index) => ({ hour: 152 + index / 5, minutes: 8, what: 'server' }));
const redisTroubles = [
  { hour: 9, minutes: 50, what: 'store-away', harmless: true },
  { hour: 34, minutes: 240, what: 'store-away' },
  { hour: 60, minutes: 0, what: 'store-emptied', harmless: true },
  { hour: 85, minutes: 30, what: 'store-losing-replies' },
];

const scenarios = {
  Calm: { replicas: 1, troubles: [] },
  'Calm, shared': { replicas: 3, troubles: [] },
  'Outages, crash loops': { replicas: 1, troubles: [...outages, ...crashLoops, ...flapping] },
  'The same, quota 400': { replicas: 2, dailyQuota: 400, troubles: [...outages, ...crashLoops, ...flapping] },
  'The same, shared': { replicas: 5, troubles: [...outages, ...crashLoops, ...flapping] },
  'Redis away, emptied, losing replies': { replicas: 4, troubles: redisTroubles },
};

const docs = readFileSync('docs/rates-proxy.md', 'utf8').replace(/ +/g, ' ');
const seconds = (ms) => `${Math.floor(ms / 1000)} s`;

test.each(Object.entries(scenarios))(`a week (SEED=${SEED}): %s`, async (name, scenario) => {
  const { expirationMs, refreshMs, waitMs, dailyQuota } = { ...DEFAULT_RULES, ...scenario };
  const tally = await new Week(scenario, SEED).run();

  expect(tally.reads - tally.refused).toBeGreaterThan(15_000);
  expect(tally.oldestServedMs).toBeLessThan(expirationMs);
  expect(tally.mostCallsInADay).toBeLessThanOrEqual(dailyQuota);
  expect(tally.longestWaitMs).toBeLessThanOrEqual(waitMs);
  expect(tally.needlessWaits).toBe(0);
  expect(tally.slowestRecoveryMs).toBeLessThan(RECOVERY_MS);
  // A read earns one refresh. If that fails, it earns retries for as long again.
  expect(tally.longestUnreadMs).toBeLessThan((scenario.troubles.length > 0 ? 2 : 1) * refreshMs + waitMs + 1000);
  if (scenario.troubles.length === 0) expect(tally.refused).toBe(0);

  const counts = [scenario.replicas, tally.reads, tally.refused, tally.calls, tally.mostCallsInADay];
  const times = [tally.oldestServedMs, tally.slowestRecoveryMs].map(seconds);
  const row = `| ${[name, ...counts.map((it) => it.toLocaleString('en')), ...times].join(' | ')} |`;
  if (SEED === 1) expect(docs.split('\n').filter((line) => line.startsWith(`| ${name} |`))).toEqual([row]);
});
