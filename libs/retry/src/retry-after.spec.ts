import { retryAfterMs } from './retry-after';

test.each([
  ['2', 2000],
  ['0.5', 500],
  ['Wed, 02 Jan 2030 00:01:00 GMT', 60_000],
  ['Wednesday, 02-Jan-30 00:01:00 GMT', 60_000],
  ['Wed Jan  2 00:01:00 2030', 60_000],
  ['-5', undefined],
  ['soon', undefined],
  ['maybe 5', undefined],
  [undefined, undefined],
])('Retry-After: %s', (header, waitMs) => {
  expect(retryAfterMs(header, Date.UTC(2030, 0, 2))).toBe(waitMs);
});
