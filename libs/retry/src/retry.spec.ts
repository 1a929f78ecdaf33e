import { afterFailure, backoffMs } from './retry';

const policy = { firstMs: 1000, maxMs: 10_000, maxAttempts: 3 };

test.each([
  [1, 1000, 1250],
  [2, 2000, 2500],
  [3, 4000, 5000],
  [5, 8000, 10_000],
  [100_000, 8000, 10_000],
])('after %i failures waits from %i to %i ms', (failures, leastMs, mostMs) => {
  expect([backoffMs(policy, failures, () => 0), backoffMs(policy, failures, () => 1)]).toEqual([leastMs, mostMs]);
});

test('a first wait of zero stays zero, and one above the cap is kept', () => {
  expect(backoffMs({ firstMs: 0, maxMs: 1000 }, 5000, () => 1)).toBe(0);
  expect(backoffMs({ firstMs: 5000, maxMs: 1000 }, 2, () => 1)).toBe(5000);
});

test('gives up on the last attempt and not before', () => {
  expect(afterFailure(policy, 2, () => 0)).toEqual({ kind: 'wait', delayMs: 2000 });
  expect(afterFailure(policy, 3, () => 0)).toEqual({ kind: 'give-up' });
});
