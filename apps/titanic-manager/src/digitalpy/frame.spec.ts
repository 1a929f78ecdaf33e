import fc from 'fast-check';
import { digestOf, parseHeader } from './frame';

const seeded = { seed: 5, numRuns: 500 };

test('a frame is cut at its first six tildes, whatever its body holds', () => {
  const field = fc.string({ unit: 'grapheme', maxLength: 8 }).filter((text) => !/[~\0]/.test(text));
  fc.assert(
    fc.property(fc.array(field, { minLength: 6, maxLength: 6 }), fc.uint8Array(), (fields, body) => {
      expect(parseHeader(Buffer.concat([Buffer.from(`${fields.join('~')}~~`), body]))).toEqual({
        flow: fields[0],
        action: fields[4],
        topic: fields.slice(0, 5).join('~'),
        id: fields[5] || null,
      });
    }),
    seeded,
  );
});

test('arbitrary bytes are refused, or else start with the header that was read', () => {
  fc.assert(
    fc.property(
      fc.array(fc.oneof(fc.constant(0x7e), fc.nat(127), fc.nat(255)), { maxLength: 30, size: 'max' }),
      (bytes) => {
        const frame = Buffer.from(bytes);
        const header = parseHeader(frame);
        const fields = frame.toString('latin1').split('~');
        if (header) expect(frame.indexOf(`${header.topic}~${header.id ?? ''}~`)).toBe(0);
        else expect(fields.length < 7 || /[\0\x80-\xff]/.test(fields.slice(0, 6).join(''))).toBe(true);
      },
    ),
    seeded,
  );
});

test('a header of over 1 KiB is refused, and steps that differ in one byte differ in their digest', () => {
  expect(parseHeader(Buffer.from(`${'x'.repeat(1024)}~~~~~~`))).toBeUndefined();
  expect(digestOf(Buffer.from('a~~~~~1~x'))).not.toBe(digestOf(Buffer.from('a~~~~~1~y')));
});
