import { createLog, redact } from '.';
import { readableLine } from './readable-line';
import { RateLimit } from './rate-limit';

function capture(level = 'info') {
  const lines = [];
  return { lines, log: createLog('test', level, { write: (line) => lines.push(line) }) };
}

test.each([
  ['redis://:p@ss@db:6379/0', 'redis://***@db:6379/0'],
  ['to wss://feed.example/v1?key=secret failed', 'to wss://feed.example/v1?*** failed'],
  ['http://127.0.0.1:4000/stats', 'http://127.0.0.1:4000/stats'],
])('redacts %s', (text, redacted) => expect(redact(text)).toBe(redacted));

test('a line is JSON without credentials or what an error carries', () => {
  const { lines, log } = capture();
  const error = Object.assign(new Error('refused "http://a:secret@b/?k=secret"'), { config: { token: 'secret' } });
  log.warn('call failed', { error });
  log.debug('not at this level');
  expect(lines.map((line) => JSON.parse(line))).toEqual([
    {
      level: 'warn',
      time: expect.any(String),
      service: 'test',
      msg: 'call failed',
      error: 'refused "http://***@b/?***"',
    },
  ]);
});

test('a storm of one message is cut short, spares the others, and is counted in the next window', () => {
  const { lines, log } = capture();
  for (let n = 0; n < 1000; n++) log.info('gap', { n });
  log.info('connected');
  expect(lines).toHaveLength(21);

  const limit = new RateLimit();
  for (let n = 0; n < 25; n++) limit.admit('gap', 0);
  expect(limit.admit('gap', 10_000)).toBe(5);
});

test("users' text cannot steer a terminal", () => {
  const { lines, log } = capture();
  log.info('paused', { queue: '\u001b[2J\u009b\n' });
  expect(readableLine(lines[0])).toMatch(/^\d\d:\d\d:\d\d info {2}test: paused queue='\\x1B\[2J\\x9B\\n'\n$/);
});
