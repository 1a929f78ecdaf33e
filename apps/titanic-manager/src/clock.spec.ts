import { nowMs } from './clock';

test('it tells the time, and does not follow a step of the wall clock', () => {
  const wallMs = Date.now();
  const stepped = jest.spyOn(Date, 'now').mockReturnValue(wallMs + 86_400_000);
  const told = nowMs();
  stepped.mockRestore();
  expect(Math.abs(told - wallMs)).toBeLessThan(60_000);
});
