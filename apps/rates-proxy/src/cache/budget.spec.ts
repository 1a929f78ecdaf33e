import fc from 'fast-check';
import { affordableAtMs, renew, spend, union, usedCalls } from './budget';
import { DAY_MS, HOUR_MS, MINUTE_MS } from './rules';

const START_MS = 100 * DAY_MS;
const rules = { expirationMs: 3 * HOUR_MS, refreshMs: HOUR_MS, waitMs: 10_000, dailyQuota: 32 };

test('however greedy the retries, no day passes the quota and no regular refresh is late', () => {
  const urges = fc.array(fc.oneof(fc.nat(5000), fc.nat(3 * HOUR_MS)), { minLength: 150, maxLength: 200 });
  const property = fc.property(urges, fc.integer({ min: 25, max: 60 }), fc.nat(5), (gapsMs, room, reserved) => {
    const reserves = { other: { calls: reserved } };
    const calls = [];
    let spent = [];
    for (const gapMs of gapsMs) {
      const lastMs = calls.at(-1) ?? START_MS;
      const affordableMs = affordableAtMs({ spent, reserves }, lastMs, { ...rules, dailyQuota: room + reserved });
      expect(affordableMs).toBeLessThanOrEqual(lastMs + rules.refreshMs + MINUTE_MS);
      const atMs = Math.max(lastMs + gapMs, affordableMs);
      calls.push(atMs);
      spent = spend(spent, [atMs], atMs, rules);
      expect(calls.filter((it) => it + rules.waitMs > atMs - DAY_MS).length).toBeLessThanOrEqual(room);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});

test('spare calls may be made at once, and no more of them', () => {
  const after = (count) => ({ spent: spend([], Array(count).fill(START_MS), START_MS, rules), reserves: {} });
  expect(affordableAtMs(after(7), START_MS, rules)).toBeLessThanOrEqual(START_MS);
  expect(affordableAtMs(after(9), START_MS, rules)).toBe(START_MS + HOUR_MS);
  expect(affordableAtMs(after(32), START_MS, rules)).toBe(START_MS + rules.waitMs + DAY_MS);
});

test('a day of calls every ten seconds takes an entry a minute, and a union counts none twice', () => {
  const calls = Array.from({ length: 8640 }, (_, index) => START_MS + index * 10_000);
  const spent = spend([], calls, calls.at(-1), rules);
  expect(spent.length).toBeLessThanOrEqual(1441);
  expect(usedCalls({ spent: union(spent, spent.slice(0, 700), calls.at(-1)) }, calls.at(-1))).toBe(8640);
});

test.each([
  [{ refreshMs: 4 * MINUTE_MS, dailyQuota: 1000 }, 0, 15],
  [{ refreshMs: 4 * MINUTE_MS, dailyQuota: 1000 }, 315, 5],
  [{ refreshMs: 4 * MINUTE_MS, dailyQuota: 360 }, 0, 0],
  [{ refreshMs: HOUR_MS, dailyQuota: 32 }, 2, 1],
])('under %j, with %i reserved by others, a reserve is %i', (changes, others, calls) => {
  const budget = { spent: [], reserves: { other: { calls: others } } };
  expect(renew({ calls: 0, untilMs: 0 }, budget, START_MS, { ...rules, ...changes }).calls).toBe(calls);
});
