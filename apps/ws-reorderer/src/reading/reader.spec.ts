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
