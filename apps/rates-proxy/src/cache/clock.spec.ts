import { SystemClock } from './clock';

afterEach(() => jest.useRealTimers());

test('the clock counts a suspension, and ignores a wall clock that is set back', () => {
  jest.useFakeTimers();
  const clock = new SystemClock();
  const startMs = clock.now();
  jest.setSystemTime(Date.now() + 600_000);
  expect(clock.now() - startMs).toBe(600_000);
  jest.setSystemTime(Date.now() - 900_000);
  jest.advanceTimersByTime(1000);
  expect(clock.now() - startMs).toBe(601_000);
});
