import fc from 'fast-check';
import { SeqMap } from './seq-map';

test('it behaves as a map, for stored and plain requests alike', () => {
  const seq = fc.tuple(fc.constantFrom(-1.8e15, 0, 1.8e15), fc.integer({ min: -40, max: 40 })).map(([a, b]) => a + b);
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.boolean(), seq), { maxLength: 400, size: 'max' }), (steps) => {
      const [map, model] = [new SeqMap(), new Map()];
      for (const step of steps) {
        const [sets, key] = step;
        expect(sets ? map.get(key) : map.take(key)).toBe(model.get(key));
        if (sets) for (const it of [map, model]) it.set(key, step);
        else model.delete(key);
      }
      expect([map.size, map.values().sort()]).toEqual([model.size, [...model.values()].sort()]);
    }),
    { seed: 3, numRuns: 20 },
  );
});
