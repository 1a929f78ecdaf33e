import { createLog } from '@evenkeel/logging';
import { RedisConnection } from '@evenkeel/redis';
import { describeWith, onCleanUp, REDIS, RedisServer, tempDir, until } from '@evenkeel/testing';
import { RedisStore } from './redis-store';
import { SqliteStore } from './sqlite-store';
import { CALLS_PER_READ, MAX_CALLS_KEPT } from './store';

const call = (atMs = Date.now()) => ({ source: 's', atMs, steadyAtMs: atMs, durationMs: 1, quotes: 'USDJPY,1,2,,' });

function contract(openStore) {
  const open = async (keepMs = 60_000) => {
    const store = await openStore(keepMs);
    onCleanUp(() => store.close());
    return store;
  };

  test('gives the ledger, its time, and each call once', async () => {
    const store = await open();
    const [first, second] = [call(), call(Date.now() - 5)];
    expect(await store.read('0')).toMatchObject({ ledger: '', calls: [], cursor: '0' });
    expect(await store.write('', 'one', [first])).toBe(true);
    const { cursor, calls } = await store.read('0');
    await store.write('one', 'two', [second]);
    const beforeMs = Date.now();
    const { nowMs, ...news } = await store.read(cursor);
    expect([calls, news.calls, news.ledger]).toEqual([[first], [second], 'two']);
    expect([beforeMs <= nowMs, nowMs <= Date.now()]).toEqual([true, true]);
  });

  test('drops old calls', async () => {
    const store = await open(20);
    await store.write('', '', [call()]);
    const writtenAtMs = Date.now();
    await until(() => Date.now() > writtenAtMs + 25);
    const last = call();
    await store.write('', '', [last]);
    expect((await store.read('0')).calls).toEqual([last]);
  });

  test('keeps a bounded number of calls, and gives them a page at a time', async () => {
    const store = await open();
    await store.write('', '', Array(MAX_CALLS_KEPT + 1).fill(call()));
    const sizes = [];
    for (let page = await store.read('0'); page.calls.length > 0; page = await store.read(page.cursor)) {
      sizes.push(page.calls.length);
    }
    expect(sizes).toEqual(Array(MAX_CALLS_KEPT / CALLS_PER_READ).fill(CALLS_PER_READ));
  });
}

describe('SQLite', () => contract((keepMs) => SqliteStore.open(tempDir(), 'provider', keepMs)));

describeWith(REDIS, 'Redis', () => {
  const open = async (keepMs) => {
    const redis = await RedisConnection.open(
      { redisUrl: [(await RedisServer.start()).url] },
      createLog('test', 'silent'),
    );
    return new RedisStore(redis, 'test', 'provider', keepMs);
  };
  contract(open);

  test('a reader finds new calls after its last one was lost, though the clock is now behind that', async () => {
    const store = await open(60_000);
    onCleanUp(() => store.close());
    const added = call();
    await store.write('', '', [added]);
    const { calls, cursor } = await store.read(`${Date.now() + 3_600_000}-0`);
    expect([calls, (await store.read(cursor)).calls]).toEqual([[added], []]);
  });

  test('of two writes on one reading, the second changes nothing', async () => {
    const store = await open(60_000);
    onCleanUp(() => store.close());
    expect(await Promise.all([store.write('', 'one', []), store.write('', 'two', [call()])])).toEqual([true, false]);
    expect(await store.read('0')).toMatchObject({ ledger: 'one', calls: [] });
  });
});
