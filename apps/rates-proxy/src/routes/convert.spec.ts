import Big from 'big.js';
import { convert } from './convert';
import { readQuery } from './query';

test.each([
  ['12.34', 'JPY', '0.71810472617368925', '8.861412320983325345', '9'],
  ['1', 'EUR', '0.125', '0.125', '0.12'],
  ['3', 'EUR', '0.125', '0.375', '0.38'],
  ['5', 'JPY', '0.5', '2.5', '2'],
  ['.5', 'KWD', '0.307', '0.1535', '0.154'],
  ['%2B2.', 'EUR', '1.5E-7', '0.0000003', '0.00'],
  ['-1', 'EUR', '0.001', '-0.001', '0.00'],
  ['-0', 'EUR', '2', '0', '0.00'],
  ['1e21', 'EUR', '1.1', '1100000000000000000000', '1100000000000000000000.00'],
])('%s USD in %s at %s is %s, or %s', (typed, to, price, result, rounded) => {
  const { amount, pairs } = readQuery(`from=USD&to=${to}&amount=${typed}`, new Set(['USD', to]), true);
  const json = convert(Big(amount), pairs[0], { price, timestamp: 'then' });
  expect(JSON.parse(json)).toMatchObject({ from: 'USD', to, result, rounded, timestamp: 'then' });
  expect(json).toContain(`"price":${price},`);
});
