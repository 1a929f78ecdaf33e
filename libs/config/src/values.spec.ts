import { choice, duration, header, integer, orWord, size, timeout, url, yesNo } from '.';

const types = {
  duration,
  timeout,
  size,
  header,
  yesNo,
  count: integer(1, 5_000_000),
  mode: choice(['skip', 'notify']),
  patience: orWord(timeout, 'never', Infinity),
  socket: url('ws', 'wss'),
};

test.each([
  ['duration', '250ms', 250],
  ['duration', ' 5 Minutes\r', 300_000],
  ['duration', '5\u00a0min', 300_000],
  ['duration', '1h30m', 5_400_000],
  ['duration', '1 min 30 sec', 90_000],
  ['duration', '1.5S', 1500],
  ['duration', '0s', 0],
  ['duration', '0', 0],
  ['duration', '30d', 2_592_000_000],
  ['size', '64MiB', 67_108_864],
  ['size', '64 mib', 67_108_864],
  ['size', '64Mi', 67_108_864],
  ['size', '64mb', 64_000_000],
  ['size', '1.5K', 1500],
  ['size', '100 B', 100],
  ['count', '5,000,000', 5_000_000],
  ['count', '1_000', 1000],
  ['mode', ' Notify ', 'notify'],
  ['patience', 'NEVER', Infinity],
  ['patience', '2s', 2000],
  ['yesNo', 'Yes', true],
  ['yesNo', 'OFF', false],
  ['socket', 'WSS://feed.example/{cursor}?Key=A', 'wss://feed.example/{cursor}?Key=A'],
  ['header', 'X-Key :  a: b ', ['x-key', 'a: b']],
])('a %s of %j is %j', (type, text, value) => expect(types[type].parse(text)).toEqual(value));

test.each([
  ['duration', ['10', '', '1h junk', '-5s', '5 parsecs', '1,5s']],
  ['timeout', ['0s', '30d']],
  ['size', ['64', '0MiB', '64 bananas']],
  ['count', ['0', '1.5', '1,00', '5000001', '', '0x10']],
  ['patience', ['always']],
  ['socket', ['http://feed.example', 'feed.example:80', 'ws://']],
  ['header', ['no colon', 'A: b\r\nC: d']],
])('a %s is none of %j', (type, texts) => {
  for (const text of texts) expect(types[type].safeParse(text).error?.issues[0].message).toMatch(/^expected /);
});
