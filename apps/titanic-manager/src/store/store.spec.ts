import { Postgres } from '@evenkeel/database';
import { describeWith, onCleanUp, POSTGRES, PostgresServer, tempDir, until } from '@evenkeel/testing';
import { Lanes } from '../core/lane';
import { Message } from '../core/message';
import { openStore } from './source';

const lanes = new Lanes(() => undefined);
const BYTES = Buffer.from([0, 255, 0x7e, 0x5c]);

const message = (id, fields = {}) =>
  Object.assign(new Message(lanes.ofKey('service:a'), id, 0, BYTES, 1_800_000_000_000), fields);
const commit = (store, parts) => store.commit({ inserts: [], changes: [], claims: [], ...parts });
const change = (store, seq, fields) => commit(store, { changes: [message('', { seq, ...fields })] });
const insert = async (store, ...inserts) => (await commit(store, { inserts })).seqs;
const find = async (store, id) => (await store.find('id', [id], Infinity))[0];

async function claim(store, count, bytes = 1e6) {
  const { claimed } = await commit(store, { claims: [{ lane: 'service:a', count, bytes }] });
  return claimed[0].sort((a, b) => a.seq - b.seq).map(({ id }) => id);
}

async function open(source) {
  const store = await openStore(source);
  const closed = store.close.bind(store);
  let closing;
  store.close = () => (closing ??= closed());
  onCleanUp(() => store.close());
  return store;
}

function contract(newSource) {
  let source, store;
  beforeEach(async () => (store = await open((source = await newSource()))));

  test('stores bytes and text as they are, in order, and each id once', async () => {
    const odd = `'"$1\\é`;
    const seqs = await insert(
      store,
      message(odd),
      message('empty', { body: Buffer.alloc(0) }),
      message(odd),
      message('123'),
    );
    expect(seqs).toEqual([expect.any(Number), expect.any(Number), undefined, expect.any(Number)]);
    expect(seqs[0] < seqs[1] && seqs[1] < seqs[3]).toBe(true);
    expect(await insert(store, message('123'))).toEqual([undefined]);
    expect(await store.find('id', [odd, 'empty', '123', 'none'], Infinity)).toMatchObject([
      { seq: seqs[0], id: odd, body: BYTES, size: 4, state: 'waiting', createdAt: 1_800_000_000_000, digest: 0 },
      { body: Buffer.alloc(0) },
      { id: '123' },
    ]);
  });

  test('each row of a mixed commit keeps its own fields and body', async () => {
    const inserts = [...'aabbba'].map((name, at) =>
      message(`id${at}`, { lane: lanes.ofKey(`service:${name}`), state: 'held', body: Buffer.from(name.repeat(at)) }),
    );
    const seqs = await insert(store, ...inserts);
    const done = (seq) => message('', { seq, state: 'done', deliveries: 1, body: Buffer.alloc(0) });
    await commit(store, {
      changes: [done(seqs[4]), done(seqs[1]), done(seqs[0]), message('', { seq: seqs[2], state: 'removed' })],
    });
    expect((await store.find('seq', seqs, Infinity)).map((it) => `${it.id} ${it.lane} ${it.state} ${it.body}`)).toEqual(
      [
        'id0 service:a done ',
        'id1 service:a done ',
        'id3 service:b held bbb',
        'id4 service:b done ',
        'id5 service:a held aaaaa',
      ],
    );
  });

  test('a message that is done forgets why a delivery failed', async () => {
    const [seq] = await insert(store, message('id', { reason: 'timed out' }));
    await commit(store, { changes: [message('id', { seq, state: 'done', deliveries: 1, body: Buffer.alloc(0) })] });
    expect(await store.find('seq', [seq], 0)).toMatchObject([{ state: 'done', reason: null }]);
  });

  test('other bytes under an id, and messages with no digest, are no repeats', async () => {
    const seqs = await insert(store, ...[2 ** 52, 7, null, null].map((digest) => message('id', { digest })));
    expect(seqs).not.toContain(undefined);
  });

  test('claims the oldest of a lane, within a count and a size, and each once', async () => {
    await insert(
      store,
      message('other', { lane: lanes.ofKey('service:b') }),
      ...'abcdef'.split('').map((id) => message(id)),
    );
    expect([await claim(store, 2), await claim(store, 9, 5), await claim(store, 9, 1), await claim(store, 9)]).toEqual([
      ['a', 'b'],
      ['c', 'd'],
      ['e'],
      ['f'],
    ]);
  });

  test('the first reply wins, and nothing brings a finished message back', async () => {
    const [seq] = await insert(store, message('id', { state: 'held' }));
    await change(store, seq, { state: 'replied', body: Buffer.from('first') });
    await change(store, seq, { state: 'replied', body: Buffer.from('second') });
    await change(store, seq, { state: 'delayed' });
    expect(await find(store, 'id')).toMatchObject({ state: 'replied', body: Buffer.from('first') });
    expect(await store.ended(['id', 'none'])).toHaveLength(2);
    await change(store, seq, { state: 'done', body: Buffer.alloc(0) });
    expect(await find(store, 'id')).toMatchObject({ state: 'done', size: 0 });
    await change(store, seq, { state: 'removed' });
    expect(await find(store, 'id')).toBeUndefined();
  });

  test('processed work gives up its body, and keeps its id and its attempts', async () => {
    const seqs = await insert(store, message('first', { state: 'held' }), message('second', { state: 'held' }));
    const done = (seq, failures) =>
      message('', { seq, state: 'done', failures, deliveries: failures + 1, dueAt: 2e12, body: Buffer.alloc(0) });
    await commit(store, { changes: seqs.map(done) });
    expect(await store.find('seq', seqs, 0)).toMatchObject(
      [0, 1].map((failures) => ({ state: 'done', failures, deliveries: failures + 1, dueAt: 2e12, size: 0 })),
    );
  });

  test('a retry comes back when it is due, ahead of newer messages', async () => {
    const [seq] = await insert(store, message('old', { state: 'held' }), message('new'));
    await change(store, seq, { state: 'delayed', dueAt: 100, failures: 1, deliveries: 2, reason: 'why' });
    expect([await store.promote(99), await store.promote(100)]).toEqual([[], [{ lane: 'service:a' }]]);
    expect(await claim(store, 1)).toEqual(['old']);
    expect(await find(store, 'old')).toMatchObject({ failures: 1, deliveries: 2, reason: 'why', body: BYTES });
    expect(await store.ended(['old'])).toEqual([]);
  });

  test('only finished and unheard messages expire', async () => {
    const states = ['waiting', 'held', 'leased', 'delayed', 'dead', 'unheard', 'replied', 'done'];
    await insert(
      store,
      ...states.map((state) => message(state, { state, dueAt: 100 })),
      message('kept', { state: 'done', dueAt: 101 }),
    );
    expect(await store.expire(100)).toEqual({ unheard: 1, more: false });
    expect((await store.find('id', [...states, 'kept'], 0)).map(({ id }) => id)).toEqual([
      ...states.slice(0, 5),
      'kept',
    ]);
    expect(await store.count()).toEqual(
      expect.arrayContaining(states.slice(0, 5).map((state) => ({ lane: 'service:a', state, count: 1 }))),
    );
  });

  test('lists, replays and deletes dead letters by filter', async () => {
    const seqs = await insert(store, ...['a', 'b', 'c'].map((id) => message(id, { state: 'dead' })));
    expect(
      await store.list('dead', { lanes: ['service:a'], prefix: BYTES.subarray(0, 3) }, seqs[0], 1, 2),
    ).toMatchObject([{ id: 'b', body: BYTES.subarray(0, 2) }]);
    expect(await store.clear('delete', 'dead', { lanes: ['service:b'] }, 0)).toEqual([]);
    expect(await store.clear('delete', 'dead', { seq: seqs[0] }, 0)).toHaveLength(1);
    expect(await store.clear('replay', 'dead', { ids: ['c'] }, 0)).toEqual([{ seq: seqs[2], lane: 'service:a' }]);
    expect([await claim(store, 9), (await store.list('dead', {}, 0, 9, 1)).length]).toEqual([['c'], 1]);
  });

  test('what a manager held is freed once it has gone', async () => {
    await insert(store, message('held', { state: 'held' }), message('leased', { state: 'leased' }));
    await store.close();
    const next = await open(source);
    await until(async () => (await next.recover(0)).length === 2);
    expect(await claim(next, 9)).toEqual(['held']);
    expect(await find(next, 'leased')).toMatchObject({ state: 'delayed', failures: 0 });
  });
}

describe('SQLite', () => {
  describe('as any store', () => contract(() => ({ path: `${tempDir()}/titanic.db` })));

  test("the room of a repeat's, a processed or a deleted body is used again", async () => {
    const store = await open({ path: `${tempDir()}/titanic.db` });
    const ends = [{ state: 'done', deliveries: 1 }, { state: 'done', deliveries: 2 }, { state: 'removed' }];
    for (let round = 0; round < 30; round++) {
      const inserts = Array.from({ length: 100 }, (_, at) =>
        message(`${round}.${at >> 1}`, { body: Buffer.alloc(3000) }),
      );
      const seqs = (await insert(store, ...inserts)).filter(Boolean);
      await commit(store, {
        changes: seqs.map((seq) => message('', { seq, body: Buffer.alloc(0), ...ends[round % 3] })),
      });
    }
    const [{ pages }] = await store.database.read('SELECT page_count AS pages FROM pragma_page_count');
    expect(pages).toBeLessThan(150);
  });
});

describeWith(POSTGRES, 'PostgreSQL', () => {
  let server;
  beforeAll(async () => (server = await PostgresServer.start()));
  const newSource = async () => ({ url: await server.createDatabase() });

  describe('as any store', () => contract(newSource));

  test("the URL's own options are kept beside ours, and a connection that is stuck is not used again", async () => {
    const url = await server.createDatabase();
    const options = encodeURIComponent('-c synchronous_commit=off -c work_mem=1234kB');
    const database = await until(() =>
      Postgres.open({ url: `${url}?query_timeout=500&options=${options}`, migrations: [] }),
    );
    onCleanUp(() => database.close());
    const settings = () =>
      database.sql(`SELECT current_setting('synchronous_commit') || current_setting('work_mem') AS both`);
    await expect(database.sql('SELECT pg_sleep(60)')).rejects.toThrow('timeout');
    expect(await until(settings)).toEqual([{ both: 'on1234kB' }]);
  });

  test("managers that start together share the rows, keep off each other's, and have one leader", async () => {
    const source = await newSource();
    const [a, b] = await Promise.all([open(source), open(source)]);
    const seqs = await insert(a, ...Array.from({ length: 200 }, (_, index) => message(String(index))));
    const claims = await Promise.all([claim(a, 100), claim(b, 100)]);
    expect(new Set(claims.flat()).size).toBe(200);
    expect(await b.recover(0)).toEqual([]);
    await change(b, seqs[claims[0][0]], { state: 'dead' });
    expect(await find(b, claims[0][0])).toMatchObject({ state: 'held' });

    expect([await a.lead(), await b.lead(), await a.lead()]).toEqual([true, false, true]);
    await a.close();
    await until(() => b.lead());
  });
});
