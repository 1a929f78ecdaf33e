import fc from 'fast-check';
import { Field, scan } from './json-scanner';
import { Reader } from './reader';

function read(text, layout = {}) {
  const reader = new Reader({ sequence: ['id'], key: [], only: [], snapshot: [], ...layout });
  return reader.read(Buffer.from(text), false, {});
}

test.each([
  ['{"id":7}', 7],
  ['\ufeff {\r\n "id" : 7 }\r\n', 7],
  ['{"id":"007"}', 7],
  ['{"id":7.0}', 7],
  ['{"id":1.0000001E7}', 10_000_001],
  ['{"id":1e+3}', 1000],
  ['{"id":-7}', -7],
  ['{"\\u0069d":7}', 7],
  ['{"id":1,"id":7}', 7],
  ['{"a":{"id":1},"b":[{"id":2}],"c":"\\\\\\"id\\":3","uid":4,"id":7,"id2":5}', 7],
  ['{"id":9007199254740991}', 9_007_199_254_740_991],
  ['{"id":9007199254740993}', 9_007_199_254_740_993n],
  ['{"id":"18446744073709551617"}', 18_446_744_073_709_551_617n],
])('reads %j', (text, sequence) => expect(read(text).sequence).toBe(sequence));

test.each([
  '{"id":7.5}',
  '{"id":75e-1}',
  '{"id":1e19}',
  '{"id":""}',
  '{"id":"0x10"}',
  '{"id":true}',
  '{"id":[7]}',
  '{"id":7',
  '{"id":7}{"id":8}',
])('cannot read %j', (text) => expect(read(text)).toBe('unreadable'));

test.each(['{}', '{"id":null}', '{"a":{"id":7}}', '[{"id":7}]', 'pong', '7', ''])('finds no sequence in %j', (text) =>
  expect(read(text)).toBe('unsequenced'),
);

test('refuses endless nesting, an endless key and a range that runs backwards', () => {
  expect(read('['.repeat(100_000))).toBe('unreadable');
  expect(read(`{"id":1,"k":"${'x'.repeat(600)}"}`, { key: [['k']] })).toBe('unreadable');
  expect(read('{"id":1,"U":2}', { rangeStart: ['U'] })).toBe('unreadable');
});

test('keys are equal when their values are', () => {
  const keyOf = (a, b) => read(`{"id":1,"a":${a},"b":${b}}`, { key: [['a'], ['b']] }).key;
  expect([keyOf('"é"', 1), keyOf('"\\u00e9"', '"1"'), keyOf(1, null)]).toEqual(['é/1', 'é/1', undefined]);
  expect(keyOf('"x/y"', '"z"')).not.toBe(keyOf('"x"', '"y/z"'));
});

test('a change to any one byte changes the checksum', () => {
  const length = 500;
  const text = (at) => `{"id":1,"t":"${'a'.repeat(at)}b${'a'.repeat(length - at)}"}`;
  expect(new Set(Array.from({ length }, (_, at) => read(text(at)).checksum)).size).toBe(length);
});

test('the scanner agrees with JSON.parse, on documents and on damaged ones', () => {
  const { json } = fc.letrec((tie) => ({
    json: fc.oneof(
      { maxDepth: 4 },
      fc.jsonValue({ maxDepth: 0, stringUnit: 'grapheme' }),
      fc.constantFrom('\u001f\ud800', '\b\f\n\r\t\\"', 1e21, -1.5e-7),
      fc.array(tie('json'), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom('a', 'b', 'a"', '1'), tie('json')),
    ),
  }));
  const damage = fc.tuple(fc.nat(), fc.nat(2), fc.constantFrom('', ...'{}[]",:\\u0-+.eE \n\tx/Fg'));
  const document = fc.oneof(json, fc.record({ a: fc.tuple(json, json) }));
  const root = new Field('');
  const field = root.at(['a', '1']);

  const property = fc.property(document, fc.nat(1), fc.option(damage, { freq: 3 }), (value, indent, edit) => {
    const letters = [...JSON.stringify(value, null, indent)];
    if (edit) letters.splice(edit[0] % letters.length, edit[1], edit[2]);
    const bytes = Buffer.from(letters.join(''));
    let parsed;
    try {
      parsed = JSON.parse(bytes.toString());
    } catch {
      return !scan(bytes, root);
    }
    expect(scan(bytes, root)).toBe(true);
    const found = field.start < 0 ? undefined : JSON.parse(bytes.toString('utf8', field.start, field.end));
    expect(found).toEqual(typeof parsed?.a === 'object' ? parsed.a?.[1] : undefined);
  });
  fc.assert(property, { seed: 1, numRuns: 5000 });
});
