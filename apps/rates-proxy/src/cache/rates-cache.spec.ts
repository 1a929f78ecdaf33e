import { frankfurter } from '../providers/frankfurter';
import { DEFAULT_RULES, World } from '../simulation/world.fixture';
import { CUT_OFF } from './call';
import { DAY_MS, HOUR_MS, MINUTE_MS } from './rules';

const SECOND_MS = 1000;

async function started({ replicas = 1, fault = undefined, pollMs = 5 * SECOND_MS, ...rules } = {}) {
  const world = new World(1, { ...DEFAULT_RULES, ...rules }, pollMs);
  world.fault = fault;
  const instances = Array.from({ length: replicas }, () => world.start({ lone: replicas === 1 }));
  await world.advance(SECOND_MS);
  return { world, instances, instance: instances[0], refresher: instances[0].cache.refresher };
}

/** Reads from each instance every ten seconds, and returns how many reads were not answered at once. */
async function traffic(world, instances, spanMs) {
  let waits = 0;
  for (let passedMs = 0; passedMs < spanMs; passedMs += 10 * SECOND_MS) {
    waits += instances.filter((instance) => world.read(instance) instanceof Promise).length;
    await world.advance(10 * SECOND_MS);
  }
  return waits;
}

async function awaited(world, outcome) {
  await world.advance(world.rules.waitMs);
  return outcome;
}

const gapsOf = ({ callsAtMs }) => callsAtMs.slice(1).map((atMs, index) => atMs - callsAtMs[index]);
const budgetOf = ({ cache: { refresher } }) => ({ ...refresher.ledger.quota, limit: undefined });

describe('one instance', () => {
  test('turns lazy when its snapshot goes unread, and one read earns one refresh', async () => {
    const { world, instance, refresher } = await started();
    world.read(instance);
    await world.advance(7 * MINUTE_MS);
    expect([refresher.mode, world.callsAtMs.length]).toEqual(['eager', 2]);
    await world.advance(HOUR_MS);
    expect([refresher.mode, world.callsAtMs.length]).toEqual(['lazy', 2]);
  });

  test('a read that wakes it is served from a valid snapshot, which is refreshed behind it', async () => {
    const { world, instance, refresher } = await started();
    await world.advance(4.5 * MINUTE_MS);
    expect(refresher.mode).toBe('lazy');
    expect(world.read(instance).lifeMs).toBeLessThan(30 * SECOND_MS);
    await world.advance(SECOND_MS);
    expect(world.read(instance).lifeMs).toBeGreaterThan(4.9 * MINUTE_MS);
  });

  test.each([
    [1.5 * HOUR_MS, 'is well', 'old', {}],
    [5 * DAY_MS, 'is well', 'new', {}],
    [5 * DAY_MS, 'fails', 'old', { fault: 'network' }],
    [5 * DAY_MS, 'hangs', 'old', { fault: 'timeout' }],
    [5 * DAY_MS, 'cannot be called', 'old', { storeIs: 'away' }],
  ])(
    'a daily rate is unread for %i ms, and the upstream %s: the %s one is served',
    async (idleMs, _how, which, now) => {
      const { world, instance } = await started({ ...frankfurter.defaults, pollMs: HOUR_MS });
      await world.advance(idleMs);
      Object.assign(world, now);
      const { rates } = await awaited(world, world.read(instance));
      expect(Number(rates[0].price)).toBe(world.callsAtMs[which === 'old' ? 0 : 1]);
      await world.advance(SECOND_MS);
      if (!now.storeIs) expect(world.read(instance)).toHaveProperty('rates');
    },
  );

  test('clients who find it expired share one call, and those past the limit are refused at once', async () => {
    const { world, instance } = await started();
    await world.advance(HOUR_MS);
    const outcomes = await awaited(world, Promise.all(Array.from({ length: 20_001 }, () => world.read(instance))));
    expect(outcomes.pop().cause).toContain('20000 clients are waiting');
    expect(new Set(outcomes.map(({ rates }) => rates[0].price)).size).toBe(1);
    expect(world.callsAtMs).toHaveLength(2);
  });

  test('maxAge refuses an older rate, makes no call, and waits for one that is near', async () => {
    const { world, instance } = await started();
    await world.advance(2 * MINUTE_MS);
    expect(await world.read(instance, MINUTE_MS)).toMatchObject({ cause: 'The rate for USDJPY is older than maxAge.' });
    await world.advance(2 * MINUTE_MS - 5 * SECOND_MS);
    expect(await awaited(world, world.read(instance, MINUTE_MS))).toHaveProperty('rates');
    expect(world.callsAtMs).toHaveLength(2);
  });

  test('rates that come old expire by their timestamp, and are refreshed before that', async () => {
    const { world, instance } = await started();
    world.lagMs = 3 * MINUTE_MS;
    expect(await traffic(world, [instance], 20 * MINUTE_MS)).toBe(0);
    expect(world.read(instance).lifeMs).toBeLessThanOrEqual(2 * MINUTE_MS);
  });

  test('an answer that has expired already replaces nothing', async () => {
    const { world, instance, refresher } = await started();
    world.lagMs = HOUR_MS;
    expect(await traffic(world, [instance], 4.5 * MINUTE_MS)).toBe(0);
    expect(refresher.ledger.schedule.lastError.kind).toBe('stale');
  });

  test.each([
    ['network', SECOND_MS],
    ['garbled', SECOND_MS],
    ['refused', MINUTE_MS],
    ['quota', MINUTE_MS],
  ])('after a %s failure it backs off from %i ms, however many read', async (fault, firstMs) => {
    const { world, instance } = await started({ fault });
    await traffic(world, [instance], 30 * MINUTE_MS);
    for (const [index, gapMs] of gapsOf(world).entries()) {
      const floorMs = Math.min(firstMs * 2 ** index, 3.2 * MINUTE_MS);
      expect(gapMs).toBeGreaterThanOrEqual(floorMs);
      expect(gapMs).toBeLessThan(1.25 * floorMs + 600);
    }
    expect(world.callsAtMs.length).toBeGreaterThan(7);
  });

  test('a restart keeps the snapshot, the budget and the backoff', async () => {
    const { world, instance } = await started();
    world.fault = 'refused';
    await traffic(world, [instance], 4 * MINUTE_MS + 10 * SECOND_MS);
    instance.kill();
    const next = world.start({ lone: true });
    await world.advance(30 * SECOND_MS);
    expect(world.read(next)).toHaveProperty('rates');
    expect([world.callsAtMs.length, budgetOf(next).used]).toEqual([2, 2]);
  });

  test.each([
    [30 * SECOND_MS, 30 * SECOND_MS],
    [DAY_MS, 4 * MINUTE_MS],
  ])('asked to stay away for %i ms, it calls again after %i', async (retryAfterMs, gapMs) => {
    const { world, instance } = await started();
    Object.assign(world, { fault: 'server', retryAfterMs });
    await traffic(world, [instance], 9 * MINUTE_MS);
    expect(gapsOf(world)[1]).toBeGreaterThanOrEqual(gapMs);
    expect(gapsOf(world)[1]).toBeLessThan(gapMs + SECOND_MS);
  });

  test('a restart does not wait for the call that a crash cut off, but counts it and backs off', async () => {
    const { world, instance } = await started({ fault: 'timeout' });
    instance.kill();
    world.fault = undefined;
    const next = world.start({ lone: true });
    await world.advance(SECOND_MS);
    expect(world.read(next)).toHaveProperty('rates');
    expect(gapsOf(world)[0]).toBeGreaterThanOrEqual(SECOND_MS);
    expect(budgetOf(next).used).toBe(2);
    expect(world.stored.calls.map(({ call }) => call.failure)).toEqual([CUT_OFF, undefined]);
  });

  test('a restart reads a history of several pages, and needs no call', async () => {
    const { world, instance } = await started();
    await traffic(world, [instance], 4 * HOUR_MS + MINUTE_MS);
    instance.kill();
    const next = world.start({ lone: true });
    await world.advance(SECOND_MS);
    expect(world.read(next)).toHaveProperty('rates');
    expect([world.callsAtMs.length, next.cache.refresher.history.callsUntil(world.nowMs).length]).toEqual([61, 61]);
  });

  test('with no call to spare it does not retry, and says so', async () => {
    const { world, instance } = await started({ fault: 'network', dailyQuota: 360 });
    const { cause, retryAfterMs } = await awaited(world, world.read(instance));
    expect(cause).toBe(
      'There is no valid rate for USDJPY. network The daily quota has no call to spare: 1 of 360 are used.',
    );
    expect(Math.round(retryAfterMs / MINUTE_MS)).toBe(4);
    expect(world.callsAtMs).toHaveLength(1);
  });

  test('makes no call that it cannot record, and recovers by itself', async () => {
    const { world, instance } = await started();
    world.storeIs = 'away';
    await traffic(world, [instance], 10 * MINUTE_MS);
    expect((await world.read(instance)).cause).toContain('The store is away');
    expect(world.callsAtMs).toHaveLength(1);
    world.storeIs = 'up';
    await world.advance(6 * SECOND_MS);
    expect(world.read(instance)).toHaveProperty('rates');
  });

  test.each([-HOUR_MS, -2 * MINUTE_MS, 30 * SECOND_MS])(
    'a clock that is moved by %i ms adds no life',
    async (stepMs) => {
      const { world, instance } = await started();
      await traffic(world, [instance], 3 * MINUTE_MS);
      world.storeSkewMs = stepMs;
      expect(await traffic(world, [instance], 10 * MINUTE_MS)).toBe(0);
      world.fault = 'network';
      world.storeSkewMs += stepMs;
      await traffic(world, [instance], 5 * MINUTE_MS);
      expect(await awaited(world, world.read(instance))).toHaveProperty('cause');
    },
  );
});

describe.each([1, 3])('a clock that steps, with %i running', (replicas) => {
  test.each([DAY_MS, -DAY_MS, 30 * DAY_MS])(
    'by %i ms and back, frees no call and keeps the history',
    async (stepMs) => {
      const { world, instances, refresher } = await started({ replicas });
      for (const skewMs of [0, stepMs, 0]) {
        world.storeSkewMs = skewMs;
        await traffic(world, instances, 10 * MINUTE_MS);
      }
      expect(await traffic(world, instances, 10 * SECOND_MS)).toBe(0);
      for (const instance of instances) expect(budgetOf(instance).used).toBe(world.callsAtMs.length);
      expect(refresher.history.callsUntil(refresher.ledger.steadyNowMs())).toHaveLength(world.callsAtMs.length);
    },
  );

  test('ahead during a call puts off no retry', async () => {
    const { world, instances } = await started({ replicas, fault: 'timeout' });
    world.falseSleepMs = DAY_MS;
    world.fault = undefined;
    await traffic(world, instances, 30 * SECOND_MS);
    expect(await traffic(world, instances, MINUTE_MS)).toBe(0);
  });

  test('back hides no age of the rates that come then', async () => {
    const { world, instances, instance } = await started({ replicas });
    world.storeSkewMs = -HOUR_MS;
    world.lagMs = 3 * MINUTE_MS;
    await traffic(world, instances, 10 * MINUTE_MS);
    expect(world.read(instance).lifeMs).toBeLessThanOrEqual(2 * MINUTE_MS);
  });
});

test.each([DAY_MS, -4 * MINUTE_MS])(
  'a step of %i ms between two runs frees no call and adds no life',
  async (stepMs) => {
    const { world, instance } = await started();
    instance.kill();
    await world.advance(6 * MINUTE_MS);
    world.storeSkewMs = stepMs;
    world.fault = 'network';
    const next = world.start({ lone: true });
    await world.advance(SECOND_MS);
    expect(await awaited(world, world.read(next))).toHaveProperty('cause');
    await world.advance(SECOND_MS);
    expect(budgetOf(next).used).toBe(world.callsAtMs.length);
  },
);

describe('replicas', () => {
  test('whose own clocks are set ahead keep their snapshot', async () => {
    const { world, instances } = await started({ replicas: 2 });
    world.falseSleepMs = HOUR_MS;
    await world.advance(6 * SECOND_MS);
    expect(await traffic(world, instances, 3 * MINUTE_MS)).toBe(0);
    expect(world.callsAtMs).toHaveLength(1);
  });

  test('that start together make one call, and no more while nobody reads', async () => {
    const { world, instances } = await started({ replicas: 5 });
    await world.advance(HOUR_MS);
    expect(world.callsAtMs).toHaveLength(1);
    expect(instances.map(({ cache }) => cache.refresher.mode)).toEqual(Array(5).fill('lazy'));
  });

  test('a read on one keeps all of them fresh, on the calls of one', async () => {
    const { world, instances } = await started({ replicas: 3 });
    await traffic(world, instances.slice(0, 1), HOUR_MS - MINUTE_MS);
    expect(await traffic(world, instances, 10 * SECOND_MS)).toBe(0);
    expect(instances.map(budgetOf)).toEqual(Array(3).fill({ used: 15, reserved: 45 }));
    expect(world.callsAtMs).toHaveLength(15);
  });

  test('each spends its 15 calls while the store is away, then none, and accounts for them after', async () => {
    const { world, instances } = await started({ replicas: 2 });
    await world.advance(10 * SECOND_MS);
    world.storeIs = 'away';
    const latecomer = world.start();
    expect(await traffic(world, instances, HOUR_MS)).toBe(0);
    expect(await traffic(world, [...instances, latecomer], HOUR_MS)).toBeGreaterThan(1000);
    expect(world.callsAtMs).toHaveLength(1 + 2 * 15);
    world.storeIs = 'up';
    await traffic(world, instances, MINUTE_MS);
    expect(budgetOf(latecomer)).toEqual({ used: world.callsAtMs.length, reserved: 45 });
    expect(latecomer.cache.refresher.history.callsUntil(world.nowMs)).toHaveLength(world.callsAtMs.length);
  });

  test('calls of the same millisecond stay apart', async () => {
    const { world, instances } = await started({ replicas: 2 });
    await world.advance(HOUR_MS);
    world.storeIs = 'away';
    for (const { cache } of instances) cache.refresher.ledger.offsetMs.least = world.nowMs - cache.options.clock.now();
    const readings = await awaited(world, Promise.all(instances.map((instance) => world.read(instance))));
    expect(readings[0].etag).not.toBe(readings[1].etag);
    world.storeIs = 'up';
    await world.advance(MINUTE_MS);
    const calls = instances[0].cache.refresher.history.callsUntil(world.nowMs);
    expect(calls.slice(1).map(({ atMs }) => atMs)).toEqual([calls[1].atMs, calls[1].atMs]);
  });

  test('a report whose reply is lost counts once', async () => {
    const { world, instances, instance } = await started({ replicas: 2 });
    await world.advance(SECOND_MS);
    world.storeIs = 'away';
    await traffic(world, [instance], 9 * MINUTE_MS);
    world.storeIs = 'losing-replies';
    await world.advance(MINUTE_MS);
    world.storeIs = 'up';
    await world.advance(MINUTE_MS);
    expect(budgetOf(instances[1]).used).toBe(3);
    expect(world.stored.calls).toHaveLength(3);
  });

  test('they restore the budget and the snapshot of an emptied store', async () => {
    const { world, instances } = await started({ replicas: 2 });
    await traffic(world, instances, 9 * MINUTE_MS);
    world.stored = { ledger: '', calls: [] };
    await world.advance(6 * SECOND_MS);
    const newcomer = world.start();
    await world.advance(SECOND_MS);
    expect(world.read(newcomer)).toHaveProperty('rates');
    expect(budgetOf(newcomer)).toEqual({ used: 3, reserved: 45 });
  });

  test('they restore the last call when a failover has lost only that', async () => {
    const { world, instances } = await started({ replicas: 2 });
    await traffic(world, instances, 7 * MINUTE_MS);
    const before = world.stored;
    await traffic(world, instances, 3 * MINUTE_MS);
    const { length } = world.stored.calls;
    expect(length).toBe(before.calls.length + 1);
    world.stored = before;
    await world.advance(6 * SECOND_MS);
    const newcomer = world.start();
    await world.advance(SECOND_MS);
    expect(world.read(newcomer).rates).toEqual(world.read(instances[0]).rates);
    expect([world.stored.calls.length, world.callsAtMs.length]).toEqual([length, length]);
  });

  test('one that stops gives back its reserve, and one that is killed keeps it for two days', async () => {
    const { world, instances } = await started({ replicas: 3 });
    instances[1].kill();
    await awaited(world, instances[2].cache.stop());
    expect(budgetOf(instances[0]).reserved).toBe(30);
    await world.advance(48.1 * HOUR_MS);
    expect(budgetOf(instances[0]).reserved).toBe(15);
  });

  test('one that asks for other rates has its own snapshot, from the same budget', async () => {
    const { world, instance } = await started({ replicas: 2 });
    const other = world.start({ source: 'other' });
    await world.advance(6 * SECOND_MS);
    expect(world.read(other).rates).not.toEqual(world.read(instance).rates);
    expect(budgetOf(instance).used).toBe(2);
  });
});
