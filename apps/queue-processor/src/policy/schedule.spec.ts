import { describeWith, onCleanUp, REDIS, RedisServer } from '@evenkeel/testing';
import fc from 'fast-check';
import { Redis } from 'ioredis';
import scheduleLua from '../store/redis/schedule.lua';
import { burst, depart, newSchedule, takeTurn, TIMING } from './schedule';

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

test('with a margin, no second and that margin hold more than the pace, though timers and calls are up to 300 ms late', () => {
  const delay = fc.oneof({ weight: 8, arbitrary: fc.nat(3) }, fc.nat(25), fc.nat(300));
  const delays = fc.array(fc.tuple(delay, delay), { minLength: 1, maxLength: 200, size: 'max' });
  const property = fc.property(fc.constantFrom(1, 2, 3, 5, 7, 49, 200, 1000), delays, (perSecond, lateBy) => {
    const times = simulate(perSecond, lateBy, -4);
    expect(Math.min(...times.slice(perSecond).map((time, n) => time - times[n]))).toBeGreaterThan(1003.999);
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

describeWith(REDIS, 'schedule.lua', () => {
  const script = `local META, input, now = KEYS[1], { askedAt = 0 }, 0
    ${scheduleLua}
    local intervalMs = tonumber(ARGV[1])
    for _, step in ipairs(cjson.decode(ARGV[2])) do
      now, input.askedAt = step.now, step.now
      takeTurn(shared, intervalMs, step.readyAt)
      depart(shared, intervalMs, step.turn, step)
    end
    return string.format('[%d,%d,%.17g,%.17g]', burst(intervalMs), shared.turns, shared.pacedAt, shared.wentAt)`;

  test('decides as schedule.ts does', async () => {
    const redis = new Redis((await RedisServer.start()).url);
    onCleanUp(() => redis.disconnect());
    const ms = fc.oneof(fc.nat(25), fc.nat(300), fc.nat(1500));
    const moves = fc.array(fc.tuple(ms, ms, ms, fc.nat(3), fc.nat(3), fc.constantFrom(-4, 0, 20)), { maxLength: 30 });
    const property = fc.asyncProperty(fc.constantFrom(0.2, 1, 3, 7, 200), moves, async (perSecond, moves) => {
      const [schedule, intervalMs] = [newSchedule(), 1000 / perSecond];
      let now = 1e6;
      const steps = moves.map(([laterMs, waitedMs, leftMs, turnsAgo, messages, slackMs], index) => {
        now += laterMs;
        const turn = Math.max(0, index + 1 - turnsAgo);
        const step = { now, readyAt: now - waitedMs, turn, at: now - leftMs, messages, slackMs };
        takeTurn(schedule, intervalMs, step.readyAt, now);
        depart(schedule, intervalMs, turn, step);
        return step;
      });
      const reply = await redis.eval(script, 1, 'meta', intervalMs, JSON.stringify(steps), '', JSON.stringify(TIMING));
      expect(JSON.parse(reply)).toEqual([burst(intervalMs), schedule.turns, schedule.pacedAt, schedule.wentAt]);
    });
    await fc.assert(property, { seed: 4, numRuns: 300 });
  });
});
