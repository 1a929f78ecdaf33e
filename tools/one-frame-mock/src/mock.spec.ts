import { Child, startService } from '@evenkeel/testing';
import Big from 'big.js';
import { ratesBody } from './rates';

const headers = { token: 'demo' };

describe('the mock', () => {
  let mock;
  beforeAll(async () => (mock = await startService('one-frame-mock')));

  test('gives a price that is the exact mean of an unrelated bid and ask', async () => {
    const text = await (await mock.fetch(`/rates?${'pair=USDJPY&'.repeat(100)}`, { headers })).text();
    const rows = [...text.matchAll(/"bid":(.+?),"ask":(.+?),"price":(.+?),/g)];
    expect(rows.filter(([, bid, ask, price]) => Big(bid).plus(ask).eq(Big(price).times(2)))).toHaveLength(100);
    expect(new Set(rows.map(([, bid, ask]) => Big(bid).gt(ask))).size).toBe(2);
  });

  test.each([
    ['?pair=USDJPY', { token: 'wrong' }, { error: 'Forbidden' }],
    ['?pair=USDJPY', {}, { error: 'Forbidden' }],
    ['?pair=USDXXX', headers, { error: 'Invalid Currency Pair' }],
    ['', headers, { error: 'No currency pair provided' }],
    ['?pair=USDUSD', headers, []],
  ])('answers /rates%s with %j by a 200 that holds %j', async (query, sent, body) => {
    expect(await mock.json(`/rates${query}`, { headers: sent })).toEqual(body);
  });

  test('refuses a URL of over 4,095 characters', async () => {
    const statusAt = async (length) =>
      (await mock.fetch('/rates?pair=USDJPY&'.padEnd(length, 'x'), { headers })).status;
    expect([await statusAt(4095), await statusAt(4096)]).toEqual([200, 400]);
  });

  test('fails for as many calls as it is told to', async () => {
    expect((await mock.fetch('/fault?mode=explode', { method: 'PUT' })).status).toBe(400);
    await mock.json('/fault?mode=fail&calls=2', { method: 'PUT' });
    const status = async () => (await mock.fetch('/rates?pair=USDJPY', { headers })).status;
    expect([await status(), await status(), await status()]).toEqual([500, 500, 200]);
  });

  test('says so when its port is in use', async () => {
    const second = Child.ofBin('one-frame-mock', ['--port', new URL(mock.url).port]);
    expect([await second.exited, second.stderr]).toEqual([1, expect.stringContaining('is in use')]);
  });
});

test('the quota is reached', async () => {
  const mock = await startService('one-frame-mock', ['--quota', 1, '--token', 'mine']);
  const ask = () => mock.json('/rates?pair=USDJPY', { headers: { token: 'mine' } });
  expect([await ask(), await ask()]).toMatchObject([[{ from: 'USD', to: 'JPY' }], { error: 'Quota reached' }]);
  expect(await mock.json('/stats')).toEqual({ calls: 2, fault: 'none' });
});

test.each([
  [10_734, '10.734Z'],
  [10_100, '10.1Z'],
  [10_000, '10Z'],
])('the time stamp at %i ms ends in %s', (atMs, end) => {
  expect(JSON.parse(ratesBody(['USDJPY'], atMs))[0].time_stamp).toBe(`1970-01-01T00:00:${end}`);
});
