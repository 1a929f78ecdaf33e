import fc from 'fast-check';
import { canonicalId, countFields, Fields, isServiceName, newId, Outbox, pack, readRecords, unpack } from './frames';

const seeded = { seed: 9, numRuns: 300 };

test('frames come out of a packed frame as they went in', () => {
  fc.assert(
    fc.property(fc.array(fc.oneof(fc.uint8Array(), fc.string({ unit: 'grapheme' }))), (frames) => {
      expect(unpack(pack(frames))).toEqual(frames.map((frame) => Buffer.from(frame)));
    }),
    seeded,
  );
  expect(pack(['ab', '']).toString('hex')).toBe('00000002616200000000');
});

test('words are read as any text is', () => {
  const words = ['', '200', '20', '2000', 'Ã©', 'é', '200', '', '400', 'send', '20', 'send'];
  const fields = new Fields(pack(words));
  expect(words.map(() => fields.word())).toEqual(words);
});

test('arbitrary bytes are refused, or else are exactly a packed frame', () => {
  const lowBytes = fc.array(fc.oneof({ weight: 8, arbitrary: fc.constant(0) }, fc.nat(3), fc.nat(255)));
  fc.assert(
    fc.property(lowBytes, (bytes) => {
      const packed = Buffer.from(bytes);
      expect(pack(unpack(packed)).equals(packed)).toBe(countFields(packed) !== undefined);
    }),
    seeded,
  );
});

test('records must be whole, and of a known command', () => {
  expect(readRecords('DONE', pack(['token', 'body'])).text()).toBe('token');
  expect(readRecords('DONE', pack(['token']))).toBeUndefined();
  expect(readRecords('constructor', pack(['token']))).toBeUndefined();
});

test('an outbox keeps the order of commands, and splits long runs', () => {
  const sent = [];
  const outbox = new Outbox(
    ([, , command, packed]) => sent.push([command, countFields(packed)]),
    () => undefined,
  );
  for (let index = 0; index < 300; index++) outbox.add('WATCH', 'id');
  outbox.add('CLOSE', 'id');
  outbox.add('WATCH', 'id');
  outbox.flush();
  expect(sent).toEqual([
    ['WATCH', 256],
    ['WATCH', 44],
    ['CLOSE', 1],
    ['WATCH', 1],
  ]);
});

test('ids and service names', () => {
  expect(newId()).toMatch(/^[\da-f]{32}$/);
  expect(['AB'.repeat(16), 'Order-7', '', 'a b', 'x'.repeat(129)].map(canonicalId)).toEqual([
    'ab'.repeat(16),
    'Order-7',
    undefined,
    undefined,
    undefined,
  ]);
  expect(['écho 1', '', 'mmi.x', 'titanic.request', 'a\0', 'x'.repeat(256)].filter(isServiceName)).toEqual(['écho 1']);
});
