import Big from 'big.js';
import fc from 'fast-check';
import { packQuotes } from './call';
import { History } from './history';
import { Snapshot } from './snapshot';

const callOf = (quotes, atMs = 5000) => ({ id: String(atMs), atMs, durationMs: 1, quotes: packQuotes(quotes) });
const quoting = { base: 'USD', hasSpread: true };
const quotes = [
  { pair: 'USDEUR', bid: '0.5', ask: '0.8', price: '0.750', publishedAtMs: 1000 },
  { pair: 'USDJPY', bid: '100', ask: '200', price: '150', publishedAtMs: 9000 },
];

test.each([
  ['USDEUR', '"bid":0.5,"ask":0.8,"price":0.750,"timestamp":"1970-01-01T00:00:01.000Z"}', 1000],
  ['USDJPY', '"bid":100,"ask":200,"price":150,"timestamp":"1970-01-01T00:00:09.000Z"}', 5000],
  ['EURJPY', '"bid":125,"ask":400,"price":200,"timestamp":"1970-01-01T00:00:01.000Z","derived":true}', 1000],
  [
    'JPYUSD',
    '"bid":0.005,"ask":0.01,"price":0.00666666666667,"timestamp":"1970-01-01T00:00:09.000Z","derived":true}',
    5000,
  ],
  ['GBPGBP', '"bid":1,"ask":1,"price":1,"timestamp":"1970-01-01T00:00:05.000Z"}', 5000],
])('%s from one base', (pair, end, bornAtMs) => {
  const json = `{"from":"${pair.slice(0, 3)}","to":"${pair.slice(3)}",${end}`;
  expect(new Snapshot(callOf(quotes), quoting, 0).rate(pair)).toMatchObject({ json, bornAtMs });
});

test('a pair with a missing leg has no rate', () => {
  const snapshot = new Snapshot(callOf(quotes), quoting, 0);
  expect(['USDGBP', 'GBPUSD', 'EURGBP'].map((pair) => snapshot.rate(pair))).toEqual([null, null, null]);
});

test('a cross rate is good to 12 significant digits at any size', () => {
  const Exact = Object.assign(Big(), { DP: 80 });
  const price = fc.tuple(fc.bigInt(1n, 10n ** 19n), fc.integer({ min: -28, max: 8 })).map((parts) => parts.join('e'));
  const property = fc.property(price, price, (first, second) => {
    const legs = [first, second].map((it, index) => ({ pair: quotes[index].pair, price: it, publishedAtMs: 0 }));
    const rate = new Snapshot(callOf(legs), { base: 'USD' }, 0).rate('EURJPY');
    const exact = Exact(second).div(first);
    expect(exact.minus(rate.price).abs().div(exact).toNumber()).toBeLessThan(5.01e-12);
  });
  fc.assert(property, { seed: 1 });
});

test('a history is in order and within its span, with each rate once', () => {
  const history = new History(10_000, quoting);
  const priced = (price, atMs) => callOf([{ pair: 'USDEUR', price, publishedAtMs: 0 }], atMs);
  const failed = { id: 'failed', atMs: 13_000, failure: {} };
  for (const call of [
    priced('1', 1000),
    priced('3', 12_000),
    priced('2', 8000),
    priced('2', 8000),
    failed,
    priced('3', 14_000),
  ]) {
    history.add({ ...call, steadyAtMs: call.atMs });
  }
  expect(history.ratesUntil(15_000, 'USDEUR').map((json) => JSON.parse(json).price)).toEqual([2, 3]);
  expect(history.callsUntil(19_000).map(({ atMs }) => atMs)).toEqual([12_000, 13_000, 14_000]);
});
