import { CURRENT_CURRENCIES, minorUnit, ONE_FRAME_CURRENCIES } from '.';

test('One-Frame has 162 distinct codes', () => {
  expect(new Set(ONE_FRAME_CURRENCIES.filter((code) => /^[A-Z]{3}$/.test(code))).size).toBe(162);
});

test('the current list has successors in place of withdrawn codes', () => {
  expect(CURRENT_CURRENCIES).toEqual(expect.arrayContaining(['USD', 'VES', 'SLE']));
  expect(CURRENT_CURRENCIES).not.toContain('VEF');
});

test.each(Object.entries({ USD: 2, JPY: 0, KWD: 3, IQD: 3, HUF: 2, IDR: 2, ISK: 0 }))(
  '%s has %i decimal places',
  (code, places) => expect(minorUnit(code)).toBe(places),
);
