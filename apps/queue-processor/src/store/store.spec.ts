import { createLog } from '@evenkeel/logging';
import { askRedis, describeWith, onCleanUp, REDIS, RedisServer, tempDir, until } from '@evenkeel/testing';
import fc from 'fast-check';
import { setTimeout as sleep } from 'node:timers/promises';
import { uniqueId } from '../policy/ids';
import { PLAIN_TEXT } from './record';
import { RedisShards } from './redis/redis-shards';
import { SqliteStore } from './sqlite/sqlite-store';
import { STALE } from './store';

const HOUR = 3_600_000;
const RULE = { lane: 'pull', intervalMs: 0, concurrency: 1 };
const ALL = { lane: 'pull', leases: 1000, run: 1000 };
const ONE = { lane: 'pull', leases: 1, run: 1 };

const termsOf = ({ rule = {}, named = {}, patterns = [], ...terms } = {}) => ({
  intervalMs: 0,
  leaseMs: HOUR,
  maxBacklog: 1e6,
  idempotencyMs: HOUR,
  rules: { named, patterns: [...patterns, { ...RULE, ...rule, parts: ['', ''] }] },
  ...terms,
});

const message = (queue, body, idempotencyKey?) => {
  const bytes = Buffer.byteLength(body);
  return { queue, id: uniqueId(), contentType: PLAIN_TEXT, body, bytes, idempotencyKey };
};
/** 'a1' is a message of queue 'a'. */
const add = (store, ...texts) => store.append([texts.map((text) => message(text[0], text))]);
const textsOf = (leases) =>
  leases
    .flatMap((lease) => lease.messages)
    .sort((a, b) => a.order - b.order)
    .map((it) => it.body.toString());
const claim = async (store, want = ALL, settlements = []) => (await store.dispatch(settlements, [want])).granted[0];
const settle = async (store, ...settlements) => (await store.dispatch(settlements, [])).settled;
const ack = (lease) => ({ lease: lease.id, done: lease.messages.length });
const fail = (lease, failure = {}, done = 0) => ({
  lease: lease.id,
  done,
  failure: { then: 'retry', delayMs: 0, attempts: 1, holds: 0, reason: 'no', ...failure },
});
const claimSoon = (store, want = ALL) => until(() => claim(store, want).then((leases) => leases.length > 0 && leases));

/** `place` gives a function that opens one and the same store, closing what it opened before. */
function contract(place) {
  const open = (terms?) => place()(termsOf(terms));

  test('leases in order of arrival across queues, and forgets drained queues', async () => {
    const store = await open();
    await add(store, 'a1', 'b1', 'a2', 'c1');
    const printed = [];
    for (let settlements = []; printed.length < 4;) {
      const leases = await claim(store, ONE, settlements);
      printed.push(...textsOf(leases));
      settlements = leases.map(ack);
      if (printed.length === 4) expect(await settle(store, ...settlements)).toEqual([1]);
    }
    expect(printed).toEqual(['a1', 'b1', 'a2', 'c1']);
    expect(await store.totals()).toEqual({ backlog: 0, leased: 0, deadLetters: 0, queues: 0 });
  });

  test('tells of a message for an idle queue without being asked', async () => {
    const store = await open();
    await claim(store);
    const told = new Promise((resolve) => store.onChange(resolve));
    await add(store, 'a1');
    await told;
    expect(textsOf(await claim(store))).toEqual(['a1']);
  });

  test('a claim to print that is cut short is the oldest messages, however the queues are skewed', async () => {
    const store = await open({ rule: { lane: 'print' } });
    const texts = Array.from({ length: 3000 }, (_, n) => `${n % 7 ? 'a' : 'bcd'[n % 3]}${n}`);
    await add(store, ...texts);
    const step = await store.dispatch([], [{ ...ALL, lane: 'print', run: 5000 }]);
    expect(textsOf(step.granted[0])).toEqual(texts.slice(0, 2048));
    expect(step.isCutShort).toBe(true);
  });

  test('long runs that fill a claim leave the other queues to the next', async () => {
    const store = await open();
    const texts = Array.from({ length: 6000 }, (_, n) => `${'abc'[n % 3]}${n}`);
    await add(store, ...texts);
    const taken = [];
    for (const size of [2048, 2048, 1904]) {
      const leases = await claim(store, { ...ALL, run: 5000 });
      expect(textsOf(leases)).toHaveLength(size);
      expect(textsOf(leases)[0]).toBe(texts.find((text) => !taken.includes(text)));
      taken.push(...textsOf(leases));
      await settle(store, ...leases.map(ack));
    }
    for (const queue of 'abc') {
      expect(taken.filter((text) => text[0] === queue)).toEqual(texts.filter((text) => text[0] === queue));
    }
  });

  test('keeps any name and any bytes, and bounds a claim by size', async () => {
    const store = await open();
    const names = ['__proto__', 'a\0b', 'a\0c', '{x}:meta', 'é"\\\n%s', '007', '1e3'];
    const body = Buffer.from(Array.from({ length: 2 ** 20 }, (_, at) => at % 256));
    await store.append([names.map((name) => ({ ...message(name, body), contentType: 'image/png' }))]);
    expect((await store.queues('', 100)).map((it) => it.name)).toEqual(names.toSorted());
    const [first, rest] = [await claim(store), await claim(store)];
    expect([first, rest].map((leases) => leases.map((it) => it.queue))).toEqual([names.slice(0, 4), names.slice(4)]);
    for (const { messages } of [...first, ...rest]) {
      expect([messages[0].contentType, messages[0].body.equals(body)]).toEqual(['image/png', true]);
    }
    await settle(store, ...[...first, ...rest].map((lease) => fail(lease, { then: 'dead-letter' })));
    expect((await store.deadLetters(0, 100)).map((it) => it.queue)).toEqual(names);
  });

  test('a backoff holds one queue, and its message goes first and alone afterwards', async () => {
    const store = await open();
    await add(store, 'a1', 'a2', 'a3');
    const [run] = await claim(store);
    await add(store, 'b1');
    expect(textsOf(await claim(store, ALL, [fail(run, { delayMs: HOUR, holds: 2 }, 1)]))).toEqual(['b1']);
    expect((await store.queue('a', 0)).state.lastFailure).toBe('no');
    await store.configure('a', { paused: false });
    const [retry] = await claim(store);
    expect(retry.messages).toMatchObject([{ id: run.messages[1].id, attempts: 1, holds: 2 }]);
    expect(textsOf(await claim(store, ALL, [ack(retry)]))).toEqual(['a3']);
  });

  test('the shared pace lets one through, outlasts a restart, and says when the next may go', async () => {
    const reopen = place();
    let store = await reopen(termsOf({ intervalMs: HOUR, leaseMs: 2 * HOUR }));
    await add(store, 'a1', 'b1');
    const leases = await claim(store);
    expect(textsOf(leases)).toEqual(['a1']);
    store = await reopen(termsOf({ intervalMs: HOUR }));
    const step = await store.dispatch(leases.map(ack), [ALL]);
    expect(step.granted).toEqual([[]]);
    expect(step.nextInMs / HOUR).toBeCloseTo(1, 1);
  });

  test("a queue's pace outlasts its draining, and holds up no other", async () => {
    const store = await open({ rule: { intervalMs: HOUR } });
    await add(store, 'a1');
    await settle(store, ...(await claim(store)).map(ack));
    await add(store, 'a2', 'b1', 'b2');
    expect(textsOf(await claim(store))).toEqual(['b1']);
    await store.configure('a', { intervalMs: 0 });
    expect(textsOf(await claim(store))).toEqual(['a2']);
  });

  test.each([{ intervalMs: 2 }, { rule: { intervalMs: 2 } }])('%j is never exceeded, nor saved up', async (terms) => {
    const store = await open(terms);
    await add(store, 'a0');
    await settle(store, ...(await claim(store)).map(ack));
    const idleSince = performance.now();
    await until(() => performance.now() > idleSince + 60);

    const began = performance.now();
    await add(store, ...Array.from({ length: 100 }, (_, n) => `a${n}`));
    for (let taken = 0, leases = []; taken < 100;) {
      leases = await claim(store, ALL, leases.map(ack));
      expect(textsOf(leases).length).toBeLessThanOrEqual(11);
      taken += textsOf(leases).length;
      expect(taken).toBeLessThanOrEqual(1 + (performance.now() - began) / 2);
    }
  });

  test.each([{ intervalMs: 300 }, { rule: { intervalMs: 300 } }])('%j counts from a late start', async (terms) => {
    const store = await open(terms);
    await add(store, 'a1', 'a2');
    const [late] = await claim(store);
    const leasedAt = performance.now();
    await until(() => performance.now() > leasedAt + 200);
    const departure = { ...late, messages: 1, at: performance.now(), slackMs: 20 };
    const step = await store.dispatch([ack(late)], [ALL], [departure]);
    if (step.granted[0].length === 0) await claimSoon(store);
    expect(performance.now() - departure.at).toBeGreaterThan(279);
  });

  test.each([{ intervalMs: 50 }, { rule: { intervalMs: 50 } }])('%j puts no extra call in a second', async (terms) => {
    const store = await open(terms);
    await add(store, ...Array.from({ length: 26 }, (_, n) => `a${n}`));
    const times = [];
    for (let leases = [], departures = []; times.length < 26;) {
      leases = await store.dispatch(leases.map(ack), [ONE], departures).then((step) => step.granted[0]);
      // Some calls leave late, and the next ones make that up.
      if (leases.length > 0 && times.length < 6 && times.length % 2) await sleep(15);
      departures = leases.map((lease) => ({ ...lease, messages: 1, at: performance.now(), slackMs: 0 }));
      times.push(...departures.map((it) => it.at));
      await sleep(1);
    }
    expect(Math.min(...times.slice(20).map((time, n) => time - times[n]))).toBeGreaterThan(999.9);
  });

  test('a clock that goes back makes no wait longer', async () => {
    const reopen = place();
    let store = await reopen(termsOf());
    await add(store, 'a1');
    await settle(store, fail((await claim(store))[0], { delayMs: 100 }));
    store = await reopen(termsOf(), { clockBackMs: HOUR });
    expect(textsOf(await claimSoon(store))).toEqual(['a1']);
  });

  test('an expired lease comes back under a new id, and the old one is refused', async () => {
    const store = await open({ leaseMs: 50 });
    await add(store, 'a1', 'a2');
    const [old] = await claim(store, ONE);
    const expired = await until(async () => (await store.dispatch([], [ALL])).expired[0]);
    expect(textsOf([expired])).toEqual(['a1']);
    expect(await settle(store, ack(old), { ...ack(old), extend: true }, ack(expired), ack(expired))).toEqual([
      STALE,
      STALE,
      1,
      STALE,
    ]);
  });

  test('extending a lease moves its deadline', async () => {
    const reopen = place();
    const before = await reopen(termsOf());
    await add(before, 'a1');
    const [lease] = await claim(before);
    const store = await reopen(termsOf({ leaseMs: 3 * HOUR }));
    const step = await store.dispatch([{ lease: lease.id, done: 0, extend: true }], []);
    expect([step.settled, Math.round(step.nextInMs / HOUR)]).toEqual([[0], 3]);
  });

  test('stores a batch all or none, with dead letters in the backlog, and a repeat even when full', async () => {
    const store = await open({ maxBacklog: 3 });
    const first = message('a', 'a1', 'key');
    await store.append([[first]]);
    await settle(store, fail((await claim(store))[0], { then: 'dead-letter' }));
    const batches = [['b1', 'b2', 'b3'], ['c1', 'c2'], ['d1']].map((texts) => texts.map((it) => message(it[0], it)));
    const results = await store.append([...batches, [message('a', 'again', 'key')]]);
    expect(results).toEqual(['full', new Map(), 'full', new Map([[0, first.id]])]);
    expect(textsOf(await claim(store))).toEqual(['c1', 'c2']);
  });

  test('an idempotency key holds within a batch, for one queue, and for its time', async () => {
    const store = await open({ idempotencyMs: 1 });
    const batch = [message('a', '1', 'bk'), message('ab', '2', 'k'), message('a', '3', 'bk'), message('a', '4')];
    const repeat = [message('ab', '5', 'k')];
    expect(await store.append([batch, repeat])).toEqual([new Map([[2, batch[0].id]]), new Map([[0, batch[1].id]])]);
    expect(textsOf(await claim(store))).toEqual(['1', '2', '4']);
    await until(async () => (await settle(store)) && (await store.append([repeat]))[0].size === 0);
  });

  test('lists, replays and deletes dead letters', async () => {
    const store = await open();
    await add(store, 'a1', 'b1', 'a2');
    const leases = await claim(store, { ...ALL, run: 1 });
    await settle(store, ...leases.map((it) => fail(it, { then: 'dead-letter', status: 400, attempts: 3 })));
    const [a, b] = await store.deadLetters(0, 10);
    expect(a).toMatchObject({ id: leases[0].messages[0].id, queue: 'a', status: 400, reason: 'no' });
    expect(await store.deadLetters(a.position, 10)).toEqual([b]);
    expect(await store.deadMessages([99, b.position])).toMatchObject([undefined, { id: b.id, attempts: 3 }]);

    expect(await store.removeDeadLetters([a.position, 99], true)).toBe(1);
    expect(await store.removeDeadLetters([a.position, b.position], false)).toBe(1);
    const [run] = await claim(store);
    expect(textsOf([run])).toEqual(['a2', 'a1']);
    expect(run.messages[1]).toMatchObject({ id: a.id, attempts: 0 });
    expect(await store.totals()).toMatchObject({ backlog: 2, leased: 2, deadLetters: 0 });
  });

  test('serves each want from its lane and queues, and refiles queues under new rules', async () => {
    const reopen = place();
    const rules = {
      named: { a: { ...RULE, lane: 'print' } },
      patterns: [{ ...RULE, lane: 'webhook', parts: ['b', '-', 'b'] }],
    };
    let store = await reopen(termsOf(rules));
    await store.append([['c', 'b', 'b-b', 'bb-', 'a'].map((name) => message(name, name))]);
    const wants = [
      { ...ALL, lane: 'webhook' },
      { ...ALL, queues: ['bb-', 'a', 'b'] },
      { ...ALL, queues: ['none'] },
    ];
    expect((await store.dispatch([], wants)).granted.map(textsOf)).toEqual([['b-b'], ['b', 'bb-'], []]);

    store = await reopen(termsOf({ rule: { lane: 'webhook' } }));
    const { expired } = await store.dispatch([], []);
    await settle(store, ...expired.map(ack));
    expect(textsOf(await claimSoon(store, { ...ALL, lane: 'webhook' }))).toEqual(['c', 'a']);
  });

  test('under the shared pace, the want with the oldest message is served', async () => {
    const store = await open({ intervalMs: HOUR, named: { a: { ...RULE, lane: 'print' } } });
    await add(store, 'a1', 'b1');
    expect((await store.dispatch([], [ALL, { ...ALL, lane: 'print' }])).granted.map(textsOf)).toEqual([[], ['a1']]);
  });

  test('behaves as a naive model does', async () => {
    const queue = fc.constantFrom('a', 'b', 'c');
    const upTo = (max) => fc.integer({ min: 1, max });
    const action = fc.oneof(
      { weight: 3, arbitrary: fc.record({ add: fc.array(queue, { minLength: 1, maxLength: 6 }) }) },
      { weight: 4, arbitrary: fc.record({ leases: upTo(4), run: upTo(3) }) },
      {
        weight: 4,
        arbitrary: fc.record({
          pick: fc.nat(),
          done: fc.nat(3),
          next: fc.constantFrom('retry', 'pause', 'dead-letter', null),
        }),
      },
      { weight: 2, arbitrary: fc.record({ queue, concurrency: upTo(3), paused: fc.constantFrom(false, false, true) }) },
      { weight: 1, arbitrary: fc.record({ purge: queue }) },
    );
    const property = fc.asyncProperty(fc.array(action, { minLength: 30, maxLength: 50 }), async (actions) => {
      const store = await open();
      const settings = { a: { concurrency: 1 }, b: { concurrency: 1 }, c: { concurrency: 1 } };
      const out = [];
      let [waiting, dead, count] = [[], 0, 0];

      for (const it of actions) {
        if (it.add) {
          const added = it.add.map((name) => ({ name, number: ++count }));
          await add(store, ...added.map(({ name, number }) => name + number));
          waiting.push(...added);
        } else if (it.leases) {
          const runs = [];
          const blocked = new Set();
          for (const next of waiting) {
            const { paused, concurrency } = settings[next.name];
            const last = runs.findLast((run) => run[0].name === next.name);
            const inFlight = [...out.map(({ run }) => run), ...runs].filter((run) => run[0].name === next.name).length;
            if (paused || blocked.has(next.name)) continue;
            if (last && last.length < it.run && !last[0].failed && !next.failed) last.push(next);
            else if (inFlight < concurrency && runs.length < it.leases) runs.push([next]);
            else blocked.add(next.name);
          }
          const leases = await claim(store, { lane: 'pull', ...it });
          expect(leases.map((lease) => textsOf([lease]))).toEqual(runs.map((run) => run.map((m) => m.name + m.number)));
          out.push(...leases.map((lease, index) => ({ lease, run: runs[index] })));
          waiting = waiting.filter((next) => !runs.flat().includes(next));
        } else if (it.purge) {
          expect(await store.purge(it.purge)).toBe(waiting.filter(({ name }) => name === it.purge).length);
          waiting = waiting.filter(({ name }) => name !== it.purge);
          for (const leased of out.flatMap(({ run }) => run)) leased.purged ||= leased.name === it.purge;
        } else if (it.queue) {
          settings[it.queue] = { concurrency: it.concurrency, paused: it.paused };
          await store.configure(it.queue, settings[it.queue]);
        } else if (out.length > 0) {
          const [{ lease, run }] = out.splice(it.pick % out.length, 1);
          await settle(store, it.next ? fail(lease, { then: it.next }, it.done) : { lease: lease.id, done: it.done });
          const rest = run.slice(it.done);
          if (it.next && rest[0] && !rest[0].purged) {
            rest[0].failed = true;
            if (it.next === 'pause') settings[lease.queue].paused = true;
            if (it.next === 'dead-letter') dead += rest.splice(0, 1).length;
          }
          waiting = [...waiting, ...rest.filter(({ purged }) => !purged)].sort((a, b) => a.number - b.number);
        }
      }
      const leased = out.flatMap(({ run }) => run).length;
      expect(await store.totals()).toMatchObject({
        backlog: waiting.length + leased + dead,
        leased,
        deadLetters: dead,
      });
    });
    await fc.assert(property, { seed: 4, numRuns: 15, endOnFailure: true });
  });
}

function reopening(openStore) {
  let close = () => undefined;
  onCleanUp(() => close());
  return async (terms, { clockBackMs = 0 } = {}) => {
    await close();
    const opened = await openStore(terms, clockBackMs);
    close = () => opened.close();
    return opened.stores?.[0] ?? opened;
  };
}

describe('the SQLite store', () => {
  contract(() => {
    const folder = tempDir();
    return reopening((terms, clockBackMs) => {
      const wallClock = jest.spyOn(Date, 'now').mockReturnValue(Date.now() - clockBackMs);
      if (clockBackMs === 0) wallClock.mockRestore();
      return SqliteStore.open(folder, terms).finally(() => wallClock.mockRestore());
    });
  });
});

describeWith(REDIS, 'the Redis store', () => {
  let server;
  beforeAll(async () => (server = await RedisServer.start()));
  const place = (redisPrefix = uniqueId()) =>
    reopening(async (terms, clockBackMs) => {
      // To the scripts, this is the same as a step of Redis's own clock.
      await askRedis(server.port, 'HINCRBY', `${redisPrefix}:{queue}:meta`, 'skew', -clockBackMs);
      return RedisShards.open({ redisUrl: [server.url], redisPrefix, shards: 1 }, terms, createLog('test', 'silent'));
    });

  contract(place);

  test('keeps a queue as a list under the prefix, and nothing of it once drained', async () => {
    const store = await place('shop')(termsOf());
    await add(store, 'a1', 'a2');
    expect(await askRedis(server.port, 'LLEN', 'shop:{queue}:list:a')).toBe(2);
    await settle(store, ...(await claim(store)).map(ack));
    expect(await askRedis(server.port, 'KEYS', 'shop*')).toEqual(['shop:{queue}:meta']);
  });

  test('refuses a store of a later format', async () => {
    await askRedis(server.port, 'HSET', 'later:{queue}:meta', 'format', 2);
    await expect(place('later')(termsOf())).rejects.toThrow('written by a later version');
  });

  test('out of memory, refuses messages whole and can still be drained', async () => {
    const store = await place()(termsOf());
    await add(store, 'a1');
    await askRedis(server.port, 'CONFIG', 'SET', 'maxmemory', 1);
    onCleanUp(() => askRedis(server.port, 'CONFIG', 'SET', 'maxmemory', 0));
    await expect(add(store, 'b1')).rejects.toThrow('OOM');
    expect(await settle(store, ...(await claim(store)).map(ack))).toEqual([1]);
    expect(await store.totals()).toMatchObject({ backlog: 0, queues: 0 });
  });
});
