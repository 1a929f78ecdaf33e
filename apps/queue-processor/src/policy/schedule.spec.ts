import fc from 'fast-check';
import { depart, newSchedule, takeTurn } from './schedule';

test.each([
  ['a little lateness is made up', 0, 1115, 1100],
  ['but no more than 20 ms', 0, 1200, 1180],
  ['an outage earns nothing', 0, 9000, 9000],
  ['nor does idle time', 1112, 1115, 1112],
])('slots: %s', (_, readyAt, now, slot) => {
  expect(takeTurn({ turns: 1, pacedAt: 1000, wentAt: 1000 }, 100, readyAt, now)).toBe(slot);
});

/** When the calls of an endless backlog leave. Each is leased by a late timer, and leaves later still. */
function simulate(perSecond, delays, slackMs = 0, count = 5 * perSecond + 1) {
  const [schedule, intervalMs, times] = [newSchedule(), 1000 / perSecond, []];
  let leaving = [];
  for (let now = 1e6, step = 0; times.length < count; step++) {
    const [timerMs, sendMs] = delays[step % delays.length];
    now = Math.max(now, schedule.pacedAt + intervalMs) + timerMs;
    for (const it of leaving.filter(({ at }) => at <= now)) depart(schedule, intervalMs, it.turn, it);
    leaving = leaving.filter(({ at }) => at > now);
    while (schedule.pacedAt + intervalMs <= now) {
      takeTurn(schedule, intervalMs, 0, now);
      leaving.push({ turn: schedule.turns, at: now + sendMs, messages: 1, slackMs });
      times.push(now + sendMs);
    }
  }
  return times.sort((a, b) => a - b);
}

const errorOf = (times, perSecond) => 1 - (1000 * (times.length - 1)) / (times.at(-1) - times[0]) / perSecond;

test('no second holds more than the pace, however late timers and calls are', () => {
  const delay = fc.oneof({ weight: 8, arbitrary: fc.nat(3) }, fc.nat(25), fc.nat(300));
  const delays = fc.array(fc.tuple(delay, delay), { minLength: 1, maxLength: 200, size: 'max' });
  const property = fc.property(fc.constantFrom(1, 2, 3, 5, 7, 49, 200, 1000), delays, (perSecond, lateBy) => {
    const times = simulate(perSecond, lateBy);
    expect(Math.min(...times.slice(perSecond).map((time, n) => time - times[n]))).toBeGreaterThan(999.999);
  });
  fc.assert(property, { seed: 4, numRuns: 300 });
});

test.each([1, 5, 200, 5000])('at %i/s a round costs its worst lateness once, and with slack nothing', (perSecond) => {
  const delays = [1, 2, 0.5].map((ms) => [ms, 2]);
  expect(errorOf(simulate(perSecond, delays), perSecond)).toBeLessThan(0.005);
  expect(Math.abs(errorOf(simulate(perSecond, delays, 20), perSecond))).toBeLessThan(0.001);
});

test('one slow connection among many calls costs two turns at most', () => {
  const delays = Array.from({ length: 200 }, (_, n) => [0, n === 50 ? 200 : 0]);
  expect(errorOf(simulate(200, delays), 200)).toBeLessThan(0.01);
});
