import fc from 'fast-check';
import { MinHeap } from './min-heap';

test('behaves like a sorted array under any mix of pushes and pops', () => {
  fc.assert(
    fc.property(fc.array(fc.option(fc.bigInt(), { freq: 3 }), { maxLength: 300, size: 'max' }), (steps) => {
      const heap = new MinHeap((a, b) => a < b);
      const model = [];
      for (const pushed of steps) {
        if (pushed === null) expect(heap.pop()).toBe(model.shift());
        else {
          heap.push(pushed);
          model.push(pushed);
          model.sort((a, b) => (a < b ? -1 : 1));
        }
        expect([heap.size, heap.peek()]).toEqual([model.length, model[0]]);
        expect(heap.top(3)).toEqual(expect.arrayContaining(model.slice(0, 3)));
      }
    }),
    { seed: 1, numRuns: 50 },
  );
});
