import { readSettings } from '@evenkeel/config';
import { command, currenciesOf, rulesOf, upstreamOf } from './settings';

const read = (line) => readSettings(command, line.split(' ').filter(Boolean));

test('with no flags it asks the mock for nine currencies', () => {
  const { settings } = read('');
  expect(upstreamOf(settings)).toMatchObject({ url: 'http://127.0.0.1:8088', key: 'demo', currencies: { length: 9 } });
  expect(rulesOf(settings)).toEqual({ expirationMs: 300_000, refreshMs: 240_000, waitMs: 10_000, dailyQuota: 1000 });
});

test("Open Exchange Rates' defaults fit 1,000 calls a month", () => {
  expect(31 * rulesOf(read('--provider open-exchange-rates --provider-key id').settings).dailyQuota).toBeLessThan(1000);
});

test("One-Frame's token goes to no other provider", () => {
  expect(upstreamOf(read('--provider frankfurter --one-frame-token secret').settings).key).toBe('');
});

test('"all" is every currency alone, and the lek in a list', () => {
  expect(currenciesOf(read('--currencies All').settings)).toHaveLength(162);
  expect(currenciesOf(read('--currencies usd,all --currencies eur;USD').settings)).toEqual(['ALL', 'EUR', 'USD']);
});

test.each([
  ['--refresh-timeout 5m', '--refresh-timeout (300s) must be less than --expiration-timeout (300s)'],
  ['--wait-timeout 1m', '--wait-timeout (60s) must be less than'],
  ['--daily-quota 359', 'needs 360 calls a day'],
  ['--currencies USD,XYZ', 'one-frame has no XYZ'],
  ['--currencies USD', 'a rate needs two'],
  ['--provider open-exchange-rates', 'needs --provider-key'],
  ['--redis-cluster', 'needs a Redis URL'],
])('%s is refused', (line, problem) => expect(read(line).problems).toEqual([expect.stringContaining(problem)]));
