import { seededRandom, shuffle } from '@evenkeel/testing';
import { range } from '../peers.fixture';
import { Run } from './run.fixture';

const again = (ids) => ids.map((id) => ({ id, run: 2 }));
const links = (...pairs) => pairs.map(([prev, id]) => ({ prev, id }));
const snapshot = (id, more = {}) => ({ id, kind: 'snapshot', ...more });
const holes = (run) => run.gaps.map(({ from, to }) => [from, to]);

describe('the start', () => {
  test('is the lowest message within the settling time', () => {
    const run = new Run().send([52, 51]).wait(400).send([50]).wait(580);
    expect(run.ids).toEqual([]);
    expect(run.wait(20).send([53, 49]).ids).toEqual([50, 51, 52, 53]);
    expect(run.setAside).toEqual([[49, 'late']]);
  });

  test.each(range(1, 10))('waits out a shuffled burst that takes five times as long (seed %i)', (seed) => {
    const run = new Run().send(shuffle(range(1, 1000), seededRandom(seed)), { everyMs: 5 }).wait(1000);
    expect(run.ids).toEqual(range(1, 1000));
  });

  test('of a rare key waits out that burst too', () => {
    const frames = [
      ...range(1, 995).map((id) => ({ key: 'busy', id })),
      ...range(1, 5).map((id) => ({ key: 'rare', id })),
    ];
    const run = new Run({ keyed: true }).send(shuffle(frames, seededRandom(3)), { everyMs: 5 }).wait(1000);
    expect(run.forwarded).toHaveLength(1000);
  });

  test('is known, for a cursor, from the first message on', () => {
    const run = new Run();
    const places = () => [run.sequencer.origin, run.sequencer.position];
    expect([places(), run.send([52]) && places(), run.send([51, 53]) && places()]).toEqual([
      [undefined, undefined],
      [51, 51],
      [50, 50],
    ]);
    expect(run.wait(1000) && places()).toEqual([50, 53]);
    run.sequencer.reset();
    expect(places()).toEqual([undefined, undefined]);
  });

  test('is not put off by a steady feed with some jitter, nor by a rogue', () => {
    const run = new Run().send([9_000_000, ...shuffle(range(1, 100), seededRandom(1), 10)], { everyMs: 10 });
    expect(run.ids).toEqual(range(1, 100));
  });
});

describe('gaps', () => {
  test('do not add up, and a late fill does not extend the wait', () => {
    const run = new Run({ start: 1 }).send([1, 3, 6, 9]).wait(9000).send([2]).wait(980);
    expect(run.ids).toEqual([1, 2, 3]);
    expect(run.wait(20).ids).toEqual([1, 2, 3, 6, 9]);
    expect(holes(run)).toEqual([
      [4, 5],
      [7, 8],
    ]);
  });

  test('each get their own wait', () => {
    const run = new Run({ start: 1 }).send([2]).wait(6000).send([4]).wait(9000).send([3]);
    expect([run.ids, holes(run)]).toEqual([[2, 3, 4], [[1, 1]]]);
  });

  test('can be waited for for ever, unless memory runs out', () => {
    const run = new Run({ start: 1, gapTimeoutMs: Infinity }).send([2, 3]).wait(600_000);
    expect([run.sequencer.shrinkTo(0, false), run.ids]).toEqual([false, []]);
    expect([run.sequencer.shrinkTo(0, true), run.ids]).toEqual([true, [2, 3]]);
  });

  test('leave the service ready when their messages come after all', () => {
    const run = new Run({ start: 1 }).send([1, 50]).wait(10_000).send(range(2, 49)).wait(60_000);
    expect([run.setAside.length, run.duplicates, run.isLost]).toEqual([48, 0, false]);
  });
});

describe('an id far ahead', () => {
  test.each([[[5000]], [[5000, 70_000]], [[9_000_000]], [[9_000_000, 9_000_001, 9_000_002]]])(
    'never moves a stream that is advancing: %j',
    (rogues) => {
      const run = new Run({ start: 1 }).send([1, ...rogues]);
      run.send(shuffle(range(2, 300), seededRandom(1), 3), { everyMs: 100 }).wait(60_000);
      expect([run.ids, run.gaps]).toEqual([range(1, 300), []]);
      expect(run.setAside.sort()).toEqual(rogues.map((id) => [id, 'rogue']));
    },
  );

  test.each([
    ['one loss', (id) => id === 30],
    ['steady losses', (id) => id % 20 === 0],
  ])('does not take over a stream that waits on %s', (_name, isLost) => {
    const ids = range(2, 400).filter((id) => !isLost(id));
    const run = new Run({ start: 1 }).send([1, 50_000, ...ids], { everyMs: 100 }).wait(60_000);
    expect([run.ids, run.setAside]).toEqual([[1, ...ids], [[50_000, 'rogue']]]);
  });

  test('is followed only when three confirm it, and copies do not count', () => {
    const run = new Run({ start: 1 }).send([1, 500_000, 500_000, 500_001]).wait(10_000);
    expect([run.ids, run.setAside.length]).toEqual([[1], 2]);
    expect(run.send([700_001, 700_000, 700_002]).wait(10_000).ids).toEqual([1, 700_000, 700_001, 700_002]);
  });

  test('that is never confirmed turns the service unready, in a feed too slow for three to meet', () => {
    const run = new Run({ start: 1 }).send([1, 500_000, 500_001, 500_002], { everyMs: 11_000 });
    expect([run.ids, run.isLost]).toEqual([[1], true]);
  });

  test.each([
    ['sparse', 10],
    ['sparse', 3000],
    ['previous', 3000],
  ])('is measured against the usual step of a %s feed of timestamps, one each %i ms', (rule, everyMs) => {
    const frames = [1, 2, 3, 5, 6, 9].map((at) => ({ id: 1.7e15 + at * 1e7, prev: 1.7e15 + (at - 1) * 1e7 }));
    const run = new Run({ rule }).send([...frames, { id: 3e15, prev: 3e15 - 1 }], { everyMs }).wait(20_000);
    expect([run.forwarded, run.setAside]).toEqual([frames, [[3e15, 'rogue']]]);
  });

  test('is not released on stopping', () => {
    const run = new Run({ start: 1 }).send([3, 9_000_000]);
    run.sequencer.shrinkTo(0, true);
    expect([run.ids, run.setAside]).toEqual([[3], [[9_000_000, 'rogue']]]);
  });

  test('is no rogue in a shuffled burst that is wider than the longest jump', () => {
    const run = new Run({ start: 1, maxJump: 100 }).send(shuffle(range(1, 3000), seededRandom(1)), { everyMs: 1 });
    expect(run.ids).toEqual(range(1, 3000));
  });

  test('is no rogue when it comes from a line that is far ahead of another', () => {
    const run = new Run({ start: 1 }).send(range(200, 210), { source: 1 }).send(range(1, 199), { everyMs: 100 });
    expect([run.ids, run.gaps]).toEqual([range(1, 210), []]);
  });
});

describe('after a reconnect', () => {
  test('a restart releases what the old numbering held, and keeps its own first messages', () => {
    const run = new Run({ start: 3 })
      .send([3, 4, 6])
      .connect()
      .send(again([8, 2, 1, 4, 3, 5, 7, 6]))
      .wait(1000);
    expect([run.ids, holes(run), run.restarts]).toEqual([[3, 4, 6, ...range(1, 8)], [[5, 5]], 1]);
  });

  test('a restart is seen while the old messages are still held', () => {
    const run = new Run()
      .send([1, 2])
      .connect()
      .send(again([2, 1]))
      .wait(1000);
    expect(run.forwarded).toEqual([{ id: 1 }, { id: 2 }, ...again([1, 2])]);
  });

  test('a long feed remembers its beginning, and takes a replay of it all for duplicates', () => {
    const run = new Run({ keyed: true, maxKeys: 5000 }).send(range(1, 2000).map((key) => ({ key, id: 1 })));
    const frames = range(1, 1000).map((id) => ({ key: 'long', id }));
    run.send(frames).wait(1000).connect().send(frames);
    expect([run.duplicates, run.setAside]).toEqual([1000, []]);
    expect(run.connect().send([{ key: 'long', id: 1, run: 2 }]).restarts).toBe(1);
  });

  test('a replay from before the start is no restart', () => {
    const run = new Run({ start: 50 }).send(range(50, 60)).connect().send(range(1, 61)).wait(60_000);
    expect([run.ids, run.duplicates, run.setAside.length, run.isLost]).toEqual([range(50, 61), 11, 49, false]);
  });

  test('one changed message in a replay is a conflict', () => {
    const run = new Run({ start: 1 }).send(range(1, 9)).connect();
    run.send([1, 2, 3, ...again([4]), ...range(5, 10)]).wait(1000);
    expect([run.ids, run.setAside, run.restarts]).toEqual([range(1, 10), [[4, 'conflict']], 0]);
  });

  test('a line that still carries the old numbering does not disturb the new', () => {
    const run = new Run({ start: 1 })
      .connect(1)
      .send(range(1, 9))
      .connect()
      .send(again([1, 2]))
      .wait(1000);
    run
      .send(range(1, 9), { source: 1 })
      .connect(1)
      .send(again([1, 2, 3]), { source: 1 });
    expect([run.forwarded.slice(9), run.restarts, run.held]).toEqual([again([1, 2, 3]), 1, 0]);
  });

  test('lines that word their messages differently are no restart', () => {
    const run = new Run({ start: 1 }).send([1, 2]).send(again([1]), { source: 1 });
    run.connect(1).send(again([2]), { source: 1 });
    expect([run.duplicates, run.restarts]).toEqual([2, 0]);
  });
});

test('a restart with no reconnect stays reported until a reset, though the new numbers overtake the old', () => {
  const run = new Run({ start: 1 })
    .send(range(1, 5))
    .send(again(range(1, 5)))
    .wait(1000)
    .send(again([6]));
  expect([run.setAside.length, run.isLost]).toEqual([5, true]);
  run.sequencer.reset();
  expect([run.send([3, 2]).wait(1000).ids.slice(6), run.isLost]).toEqual([[2, 3], false]);
});

describe('messages that name the one before', () => {
  const chain = links([-1, 10], [10, 15], [15, 15], [15, 3], [3, 5], [5, 20], [20, 21]);

  test.each(range(1, 30))('follow a snapshot, a keep-alive and a fall, repeated (seed %i)', (seed) => {
    const changes = chain.filter(({ prev, id }) => prev !== id);
    const run = new Run({ rule: 'previous' }).send(shuffle([...changes, ...changes], seededRandom(seed))).wait(20_000);
    expect([run.forwarded, run.duplicates]).toEqual([changes, changes.length]);
  });

  test('put a keep-alive in its place, and begin before a fall', () => {
    const run = new Run({ rule: 'previous' }).send(chain.slice(1).reverse()).wait(1000);
    expect(run.forwarded).toEqual(chain.slice(1));
  });

  test('pass on each keep-alive once', () => {
    const beats = [1, 1, 2].map((time) => ({ prev: 10, id: 10, time }));
    const run = new Run({ rule: 'previous' }).send([chain[0], ...beats]);
    expect([run.ids, run.duplicates]).toEqual([[10, 10, 10], 1]);
  });

  test('are held when they overtake a fall, though they span the position', () => {
    const run = new Run({ rule: 'previous', start: 12 }).send(links([10, 15], [12, 18], [15, 12]));
    expect(run.ids).toEqual([15, 12, 18]);
  });
});

describe('a snapshot', () => {
  test('supersedes what it covers, and may lie inside a range', () => {
    const ranges = [
      { from: 1, id: 4 },
      { from: 5, id: 9 },
      { from: 10, id: 10 },
    ];
    const run = new Run({ rule: 'range' }).send([...ranges, snapshot(7), snapshot(7)]);
    expect([run.ids, run.setAside, run.duplicates, run.gaps]).toEqual([[7, 9, 10], [[4, 'superseded']], 1, []]);
  });

  test('may set the position back, unless it comes from the slower of two lines', () => {
    const run = new Run().send([snapshot(50), 51, 52]).send([snapshot(51)], { source: 1 });
    expect(run.connect().send([snapshot(5), 6]).ids).toEqual([50, 51, 52, 5, 6]);
    expect(run.setAside).toEqual([[51, 'superseded']]);
  });
});

test('sparse messages are each held for the settling time, and holes are no gaps', () => {
  const run = new Run({ rule: 'sparse' }).send([30, 10]).wait(600).send([70, 20]).wait(400);
  expect(run.ids).toEqual([10, 20, 30]);
  run.send([25, 30, 9_000_000, 50]).wait(2000);
  expect([run.ids, run.gaps, run.duplicates]).toEqual([[10, 20, 30, 50, 70], [], 1]);
  expect(run.setAside).toEqual([
    [25, 'late'],
    [9_000_000, 'rogue'],
  ]);
});

test('keys are bounded, and idle ones expire', () => {
  const first = (keys) => keys.map((key) => ({ key, id: 1 }));
  const run = new Run({ keyed: true, maxKeys: 3, keyTimeoutMs: 60_000 }).send(first(['a', 'b', 'c', 'd']), {
    everyMs: 1,
  });
  expect(run.setAside).toEqual([[1, 'too-many-keys']]);
  run.wait(2000).send(first(['a', 'd', 'a', 'c']));
  expect([run.sequencer.keys, run.duplicates]).toEqual([3, 3]);
  expect(run.wait(80_000).sequencer.keys).toBe(0);
});
