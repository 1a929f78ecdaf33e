import { seededRandom } from '@evenkeel/testing';
import fc from 'fast-check';
import { range } from '../peers.fixture';
import { Run } from './run.fixture';

const [SETTLE_MS, GAP_TIMEOUT_MS, MAX_DELAY_MS] = [200, 600, 150];
const options = { seed: 20_240_607, numRuns: 300 };

const scenario = fc.record({
  seed: fc.nat(),
  rule: fc.constantFrom('count', 'range', 'previous', 'sparse'),
  keys: fc.integer({ min: 1, max: 3 }),
  length: fc.integer({ min: 1, max: 120 }),
  loss: fc.constantFrom(0, 0.05, 0.4),
  repeats: fc.constantFrom(0, 0.3),
  rogues: fc.integer({ min: 0, max: 2 }),
  epochs: fc.integer({ min: 1, max: 3 }),
  base: fc.constantFrom(0n, 2n ** 53n - 60n, 10n ** 19n),
});

/** One key's frames in their true order. Numbers are strings, so that the model can read them back exactly. */
function framesOf({ rule, length, base, seed }, key, epoch) {
  const random = seededRandom(seed + key);
  let last = base;
  return range(1, length).map((index) => {
    const previous = last;
    last += rule === 'count' ? 1n : BigInt(1 + Math.floor(5 * random()));
    return { key: `k${key}`, id: String(last), from: String(previous + 1n), prev: String(previous), epoch, index };
  });
}

function deliver(run, arrivals) {
  const startMs = run.nowMs;
  for (const { frame, atMs } of arrivals.sort((a, b) => a.atMs - b.atMs)) {
    run.wait(startMs + atMs - run.nowMs).send([frame]);
  }
}

/** The model: all that was not lost comes out in order, and each hole between two of them is one gap. */
function expectedGaps(frames) {
  return frames.slice(1).flatMap(({ key, prev }, at) => {
    const before = frames[at].id;
    return before === prev ? [] : [`${key} ${BigInt(before) + 1n}..${prev}`];
  });
}

test('delay, loss, repeats, restarts and rogue ids give what sorting the survivors gives', () => {
  const property = fc.property(scenario, (it) => {
    const random = seededRandom(it.seed);
    const run = new Run({ rule: it.rule, keyed: true, settleMs: SETTLE_MS, gapTimeoutMs: GAP_TIMEOUT_MS });
    const expected = range(1, it.keys).map(() => []);
    const [gaps, rogues] = [[], []];
    let copies = 0;

    for (const epoch of range(1, it.epochs)) {
      const arrivals = [];
      for (const key of range(1, it.keys)) {
        const frames = framesOf(it, key, epoch).filter(({ index }) => index === 1 || random() >= it.loss);
        expected[key - 1].push(...frames);
        if (it.rule !== 'sparse') gaps.push(...expectedGaps(frames));
        for (const frame of frames) {
          // A restart shows in its first message. One that continued the old numbering before that would pass for old.
          const atMs = 10 * frame.index + (epoch > 1 && frame.index === 1 ? 0 : random() * MAX_DELAY_MS);
          arrivals.push({ frame, atMs });
          if (random() < it.repeats) copies += Number(arrivals.push({ frame, atMs: atMs + random() * 2000 }) > 0);
        }
      }
      for (const at of range(1, it.rogues)) {
        const id = String((it.base + 10n ** 9n) * BigInt(1 + at));
        rogues.push([id, 'rogue']);
        arrivals.push({
          frame: { key: 'k1', id, from: id, prev: String(BigInt(id) - 1n) },
          atMs: 200 + random() * 900,
        });
      }
      deliver(run.connect(), arrivals);
      run.wait(2 * GAP_TIMEOUT_MS);
    }

    expect(expected.map((_, at) => run.forwarded.filter(({ key }) => key === `k${at + 1}`))).toEqual(expected);
    expect(run.gaps.map(({ key, from, to }) => `${key} ${from}..${to}`).sort()).toEqual(gaps.sort());
    expect(run.setAside.sort()).toEqual(rogues.sort());
    expect([run.duplicates, run.restarts, run.held, run.isLost]).toEqual([copies, it.keys * (it.epochs - 1), 0, false]);
  });
  fc.assert(property, options);
});

test('whatever comes, each epoch only rises, each message counts once, and memory is given back', () => {
  const id = fc.oneof({ arbitrary: fc.nat(25), weight: 9 }, fc.constantFrom(500_000, 500_001, 500_002));
  const step = fc.oneof(
    { arbitrary: fc.record({ id, span: fc.nat(2), text: fc.nat(1), source: fc.nat(1) }), weight: 12 },
    fc.record({ waitMs: fc.nat(700) }),
    fc.record({ reconnect: fc.nat(1) }),
    fc.record({ shrinkTo: fc.nat(3000) }),
    fc.record({ odd: fc.constantFrom('reset', 'snapshot', 'fall'), id }),
  );
  const steps = fc.array(step, { maxLength: 150, size: 'max' });
  const property = fc.property(fc.constantFrom('count', 'range', 'previous', 'sparse'), steps, (rule, all) => {
    const run = new Run({ rule, settleMs: SETTLE_MS, gapTimeoutMs: GAP_TIMEOUT_MS });
    const { feed } = run.sequencer;
    const { forward, gap } = feed.outlet;
    const positions = new Map();
    feed.outlet.forward = (message, epoch, after) => {
      const mayRepeat = message.snapshot || message.previous === message.sequence;
      expect(message.sequence).toBeGreaterThanOrEqual((positions.get(epoch) ?? -Infinity) + (mayRepeat ? 0 : 1));
      positions.set(epoch, message.sequence);
      forward(message, epoch, after);
    };
    feed.outlet.gap = (epoch, from, to) => {
      expect(from).toBeLessThanOrEqual(to);
      gap(epoch, from, to);
    };

    for (const { id, span, text, source, waitMs, reconnect, shrinkTo, odd } of all) {
      if (odd === 'reset') run.sequencer.reset();
      else if (odd) run.send([{ id, from: id, prev: id + 9, kind: odd }]);
      else if (id !== undefined) run.send([{ id, from: id - span, prev: Math.max(0, id - span), text }], { source });
      else if (waitMs !== undefined) run.wait(waitMs);
      else if (reconnect !== undefined) run.connect(reconnect);
      else expect(run.sequencer.shrinkTo(shrinkTo, true) && feed.heldBytes <= shrinkTo).toBe(true);
    }
    run.wait(4 * GAP_TIMEOUT_MS);
    expect([feed.heldCount, feed.heldBytes]).toEqual([0, 0]);
    expect(run.forwarded.length + run.duplicates + run.setAside.length).toBe(run.received);
  });
  fc.assert(property, options);
});
