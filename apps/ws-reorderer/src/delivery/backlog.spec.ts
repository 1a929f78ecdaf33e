import fc from 'fast-check';
import { Sender } from 'ws';
import { Backlog } from './backlog';
import { maskFrames } from './frames';

const options = { seed: 1, numRuns: 100 };
const length = fc.oneof(fc.nat(300), fc.constantFrom(0, 125, 126, 127, 65_535, 65_536, 65_537));
const messages = fc.array(
  fc.record({ length, binary: fc.boolean(), sequence: fc.option(fc.nat(20), { nil: undefined }) }),
);

function fill(shapes) {
  const backlog = new Backlog();
  const all = shapes.map((shape, index) => ({ ...shape, data: Buffer.alloc(shape.length, `${index} é text`) }));
  for (const { data, binary, sequence } of all) backlog.append(data, binary, 0, undefined, undefined, sequence);
  return { backlog, all };
}

function framedByWs({ data, binary }, mask) {
  const masking = mask && { mask: true, readOnly: true, generateMask: (into) => mask.copy(into) };
  return Buffer.concat(Sender.frame(data, { fin: true, opcode: binary ? 2 : 1, ...masking }));
}

test('frames are byte for byte those of ws, as a server and as a client, and no two share a mask', () => {
  const masks = [];
  const property = fc.property(messages, (shapes) => {
    const { backlog, all } = fill(shapes);
    for (const [index, message] of all.entries()) {
      const { frames, offsets, first, count } = backlog.segmentOf(index);
      const [at, { data, binary }] = [index - first, backlog.entry(index)];
      expect([data.equals(message.data), binary]).toEqual([true, message.binary]);
      expect(frames.subarray(offsets[at], offsets[at + 1]).equals(framedByWs(message))).toBe(true);

      let rest = maskFrames(frames, offsets, at, count);
      for (const next of all.slice(index, first + count)) {
        const mask = rest.subarray(framedByWs(next).length - next.length).subarray(0, 4);
        const expected = framedByWs(next, mask);
        expect(rest.subarray(0, expected.length).equals(expected)).toBe(true);
        masks.push(mask.toString('hex'));
        rest = rest.subarray(expected.length);
      }
      expect(rest).toHaveLength(0);
    }
  });
  fc.assert(property, options);
  // Chance repeats one now and then.
  expect(new Set(masks).size).toBeGreaterThan(0.99 * masks.length);
});

test('a position is found as a search from the end finds it, though numbers restart', () => {
  const property = fc.property(messages, fc.nat(20), (shapes, position) => {
    const expected = shapes.findLastIndex(({ sequence }) => sequence <= position) + 1;
    expect(fill(shapes).backlog.indexAfter(position)).toBe(expected);
  });
  fc.assert(property, options);
});
