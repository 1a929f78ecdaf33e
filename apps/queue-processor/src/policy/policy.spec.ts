import { readSettings } from '@evenkeel/config';
import { command } from '../settings';
import { failureOf, kindOfAnswer } from './failure';
import { formatPace, pace } from './pace';
import { ruleOf, rulesOf } from './rules';

const defaults = readSettings(command, []).settings;

test('by default one message a second is printed, in strict order', () => {
  expect(defaults).toMatchObject({
    deliver: 'print',
    pace: 1000,
    queuePace: 0,
    concurrency: 1,
    ackTimeoutMs: 30_000,
    maxBacklog: 5_000_000,
    idempotencyWindowMs: 24 * 3_600_000,
  });
});

test('--queue-pace and --concurrency are the rule of a queue that has no entry', () => {
  const { settings } = readSettings(command, ['--queue-pace', '5/s', '--concurrency', '3']);
  expect(ruleOf(rulesOf(settings), 'any')).toMatchObject({ intervalMs: 200, concurrency: 3 });
});

test.each([
  ['1/s', 1000, '1/s'],
  ['100/min', 600, '100/min'],
  [' 5,000 / Second ', 0.2, '5000/s'],
  ['30 per minute', 2000, '30/min'],
  ['0.5/s', 2000, '30/min'],
  ['3/s', 1000 / 3, '3/s'],
  ['1/7s', 7000, '1/7s'],
  ['10/15m', 90_000, '40/h'],
  ['NONE', 0, 'none'],
])('the pace "%s"', (typed, intervalMs, shown) => {
  expect(pace.parse(typed)).toBe(intervalMs);
  expect(formatPace(intervalMs)).toBe(shown);
});

test.each(['5', '0/s', '-1/s', '1/0s', '1,5/s', '5/fortnight', '/s', ''])('"%s" is no pace', (typed) => {
  expect(pace.safeParse(typed).success).toBe(false);
});

test.each([
  ['throttled', [429], false],
  ['throttled', [429, 503], true],
  ['misconfigured', [301, 302, 307, 401, 403, 404], false],
  ['failed', [408, 500, 502, 503], false],
  ['rejected', [400, 410, 413, 422], true],
])('%s: %j, with Retry-After %s', (kind, statuses, hasRetryAfter) => {
  expect(statuses.map((status) => kindOfAnswer(status, hasRetryAfter))).toEqual(statuses.map(() => kind));
});

test.each([
  [{ kind: 'failed' }, [0, 5], {}, { then: 'retry', delayMs: 1000, attempts: 1, holds: 0 }],
  [{ kind: 'failed' }, [3, 0], {}, { then: 'retry', delayMs: 8000, attempts: 4 }],
  [{ kind: 'failed' }, [19, 0], {}, { then: 'dead-letter', attempts: 20 }],
  [{ kind: 'failed' }, [19, 0], { onExhausted: 'pause' }, { then: 'pause', attempts: 0 }],
  [{ kind: 'rejected' }, [0, 0], {}, { then: 'dead-letter', attempts: 1 }],
  [{ kind: 'misconfigured' }, [19, 2], {}, { then: 'retry', delayMs: 4000, attempts: 19, holds: 3 }],
  [{ kind: 'throttled', retryAfterMs: 7000 }, [19, 0], {}, { then: 'retry', delayMs: 7000, attempts: 19 }],
  [{ kind: 'throttled', retryAfterMs: 1e12 }, [0, 0], {}, { delayMs: 3_600_000 }],
  [{ kind: 'throttled', retryAfterMs: -1 }, [0, 0], {}, { delayMs: 1000 }],
])('%j after %j attempts and holds, with %j', (setback, [attempts, holds], settings, failure) => {
  const made = failureOf({ reason: '', ...setback }, { attempts, holds }, { ...defaults, ...settings }, () => 0);
  expect(made).toMatchObject(failure);
});

test.each([
  ['mail-eu', 2],
  ['mail-eu-1', 4],
  ['mail-us', 3],
  ['mail', 1],
  ['constructor', 1],
])("the queue %s takes its own name's entry, or the longest pattern's", (name, concurrency) => {
  const entries = Object.entries({ 'mail-*': 3, 'mail-eu': 2, 'mail-*-*': 4, 'mail-u*us': 5 });
  const queues = Object.fromEntries(entries.map(([pattern, value]) => [pattern, { concurrency: value }]));
  const rules = rulesOf({ ...defaults, queues });
  expect(ruleOf(rules, name).concurrency).toBe(concurrency);
});

test.each([
  ['--shards 2 --redis-url redis://localhost', '--shards needs --pace none'],
  ['--shards 2 --pace none', '--shards needs --redis-url'],
  ['--deliver ftp://host', '--deliver'],
  ['--webhook-secret not_base64!', '--webhook-secret'],
])('refuses %s', (line, problem) => {
  expect(readSettings(command, line.split(' ')).problems).toEqual([expect.stringContaining(problem)]);
});
