import { openReader } from '@evenkeel/database';
import { listen, selfSignedCertificate, startService, tempDir, until } from '@evenkeel/testing';
import Big from 'big.js';
import { createServer } from 'node:https';
import { CUT_OFF } from './cache/call';
import { dashboard } from './dashboard';
import { QUICK, RATE, startMock, startProxy } from './service.fixture';

describe('with default settings', () => {
  let mock, proxy;
  beforeAll(async () => {
    mock = await startMock();
    proxy = await startProxy(mock);
  });

  test('10,000 requests cost one upstream call', async () => {
    const client = async () => {
      for (let count = 0; count < 200; count++) await proxy.json(RATE);
    };
    await Promise.all(Array.from({ length: 50 }, client));
    expect(await mock.calls()).toBe(1);
    expect(await proxy.json('/stats')).toMatchObject({ mode: 'eager', quota: { used: 1, limit: 1000 }, reads: 10_000 });
    expect(await (await proxy.fetch('/metrics')).text()).toContain('rates_quota_used 1\n');
  });

  test("a rate has the upstream's digits, on every route", async () => {
    const text = await (await proxy.fetch(RATE)).text();
    const [, bid, ask, price] = /^{"from":"USD","to":"JPY","bid":(.+),"ask":(.+),"price":(.+),"timestamp":".+Z"}$/.exec(
      text,
    );
    expect(Big(bid).plus(ask).times(0.5).toFixed()).toBe(price);
    expect(await (await proxy.fetch('/rates/rate?from=usd&to=Jpy')).text()).toBe(text);
    expect(await (await proxy.fetch('/rates?pair=USDJPY')).text()).toBe(`[${text}]`);
    expect(await (await proxy.fetch('/rates/history?pair=usd/jpy')).text()).toBe(`[${text}]`);
    expect(await proxy.json('/convert?from=USD&to=JPY,USD&amount=12.34')).toMatchObject([
      { to: 'JPY', amount: '12.34', result: Big(price).times('12.34').toFixed() },
      { to: 'USD', price: 1, result: '12.34', rounded: '12.34' },
    ]);
  });

  test('a list is in the order asked, without repeats', async () => {
    const rates = await proxy.json('/rates?pair=USDJPY&pair=eur-gbp,USD/JPY&pair=CHFCHF');
    expect(rates.map(({ from, to }) => from + to)).toEqual(['USDJPY', 'EURGBP', 'CHFCHF']);
  });

  test('an answer carries its remaining life and a tag', async () => {
    const lifeOf = ({ headers }) => Number(/^max-age=(\d+), must-revalidate$/.exec(headers.get('cache-control'))[1]);
    const response = await proxy.fetch(RATE);
    expect(lifeOf(response)).toBeGreaterThan(200);
    expect(lifeOf(response)).toBeLessThan(300);
    expect(lifeOf(await proxy.fetch(`${RATE}&maxAge=2m`))).toBeLessThan(120);
    const { headers } = await proxy.fetch(RATE, { headers: { authorization: 'Bearer any' } });
    expect(headers.get('cache-control')).toMatch(/, private$/);
    const statusWith = async (tag) => (await proxy.fetch(RATE, { headers: { 'if-none-match': tag } })).status;
    expect([await statusWith(`W/${response.headers.get('etag')}`), await statusWith('"old"')]).toEqual([304, 200]);
  });

  test.each([
    ['/rates?from=XXX', 400, /XXX.*to is missing/],
    ['/rates/history?pair=USDJPY&pair=EURGBP', 400, /one pair/],
    ['/convert?from=USD&to=JPY&amount=1,5', 400, /amount/],
    [`${RATE}&maxAge=1ms`, 503, /older than maxAge/],
  ])('%s is a %i', async (path, status, detail) => {
    const response = await proxy.fetch(path);
    expect(response.headers.get('content-type')).toBe('application/problem+json');
    expect(await response.json()).toMatchObject({ status, detail: expect.stringMatching(detail) });
  });

  test('lists its currencies and its calls', async () => {
    const codes = ['AUD', 'CAD', 'CHF', 'EUR', 'GBP', 'JPY', 'NZD', 'SGD', 'USD'];
    expect(await proxy.json('/rates/currencies')).toEqual(codes);
    expect(await proxy.json('/rates/currencies', { method: 'OPTIONS' })).toEqual(codes);
    expect(await proxy.json('/calls')).toEqual({
      total: 1,
      errors: {},
      calls: [{ at: expect.any(String), outcome: 'ok', durationMs: expect.any(Number) }],
    });
  });

  test('the status page finds every field that it shows', async () => {
    const stats = await proxy.json('/stats');
    for (const { path, of = path } of dashboard.tiles) for (const it of [path, of]) expect(stats).toHaveProperty(it);
    const [rate] = await proxy.json(dashboard.tables[1].url);
    for (const { path } of dashboard.tables[1].columns) expect(rate).toHaveProperty(path);
  });
});

test('the status page neither keeps the cache eager nor wakes it, and a read does', async () => {
  const mock = await startMock();
  const proxy = await startProxy(mock, QUICK);
  const paths = [
    ...['/stats', '/metrics', '/readyz', '/rates/currencies', '/rates/history?pair=USDJPY'],
    ...dashboard.tables.map(({ url }) => url),
  ];
  await until(async () => {
    for (const path of paths) await (await proxy.fetch(path)).text();
    return (await proxy.json('/stats')).ageMs > 2500;
  });
  expect(await proxy.json('/stats')).toMatchObject({ mode: 'lazy', nextRefreshAt: null, reads: 0 });
  expect(await proxy.json('/snapshot')).toEqual([]);
  expect((await proxy.fetch('/readyz')).status).toBe(200);
  const { total } = await proxy.json('/calls');
  expect(await proxy.json('/rates/history?pair=USDJPY')).toHaveLength(1);

  await until(() => proxy.json(RATE));
  expect(await mock.calls()).toBeGreaterThan(total);
});

test('a bad answer leaves the good one until it expires, then the 503 names the cause, and it recovers', async () => {
  const mock = await startMock();
  const proxy = await startProxy(mock, QUICK);
  await until(() => proxy.json(RATE));
  await mock.fault('garbage');
  const refusal = await until(async () => {
    const askedAtMs = Date.now();
    const response = await proxy.fetch(RATE);
    if (!response.ok) return response;
    expect(askedAtMs - Date.parse((await response.json()).timestamp)).toBeLessThan(2000);
  });
  expect([refusal.status, Number(refusal.headers.get('retry-after')) >= 1]).toEqual([503, true]);
  expect((await refusal.json()).detail).toContain('garbled answer (not JSON)');
  expect((await proxy.fetch('/readyz')).status).toBe(503);
  expect(await proxy.json('/rates?from=USD&to=USD')).toMatchObject({ price: 1 });
  expect((await proxy.json('/calls')).errors.garbled).toBeGreaterThan(0);

  await mock.fault('none');
  await until(() => proxy.json(RATE));
});

/** Clients get a call's outcome before it is stored, and a crash in between leaves a call that was cut off. */
async function untilCallIsStored(dataDir) {
  const reader = await openReader(`${dataDir}/rates.db`);
  await until(async () => (await reader.sql('SELECT id FROM call')).length > 0);
  await reader.close();
}

test('the snapshot, the history and the budget outlive kill -9', async () => {
  const mock = await startMock();
  const dataDir = tempDir();
  const args = ['--data-dir', dataDir, '--currencies', 'all'];
  const first = await startProxy(mock, args);
  const rate = await first.json('/rates?from=ALL&to=ZWD');
  expect(rate.derived).toBe(true);
  expect(await first.json('/rates/currencies')).toHaveLength(162);
  await untilCallIsStored(dataDir);
  await first.kill();

  const second = await startProxy(mock, args);
  expect(await second.json('/rates?from=ALL&to=ZWD')).toEqual(rate);
  expect(await second.json('/rates/history?pair=ALLZWD')).toEqual([rate]);
  expect((await second.json('/stats')).quota.used).toBe(1);
  expect(await mock.calls()).toBe(1);
  expect(await second.stop()).toBe(0);
});

test('a refused token is backed off across a restart, and shows nowhere', async () => {
  const mock = await startMock();
  const dataDir = tempDir();
  const args = ['--data-dir', dataDir, '--one-frame-token', 's3cr3t', '--log-level', 'debug'];
  for (const start of [1, 2]) {
    const proxy = await startProxy(mock, args);
    const response = await proxy.fetch(RATE);
    expect(Number(response.headers.get('retry-after'))).toBeGreaterThan(10);
    const others = await Promise.all(['/stats', '/calls', '/readyz', '/metrics'].map((path) => proxy.fetch(path)));
    const texts = await Promise.all([response, ...others].map((it) => it.text()));
    expect(texts[0]).toContain('refused the token');
    await untilCallIsStored(dataDir);
    await proxy.kill();
    expect([start, await mock.calls()]).toEqual([start, 1]);
    expect(texts.join() + proxy.stderr).not.toContain('s3cr3t');
  }
});

test('after kill -9 during a call, the next start does not wait for that call', async () => {
  const mock = await startMock();
  await mock.fault('hang&calls=1');
  const args = ['--data-dir', tempDir(), '--wait-timeout', '59s'];
  const first = await startProxy(mock, args);
  await until(async () => (await mock.calls()) === 1);
  await first.kill();

  const second = await startProxy(mock, args);
  await second.json(RATE);
  expect((await second.json('/calls')).calls).toMatchObject([{ outcome: 'ok' }, { error: CUT_OFF.message }]);
});

test('a stop answers those who wait, without waiting for the upstream', async () => {
  const mock = await startMock();
  await mock.fault('hang');
  const proxy = await startProxy(mock, ['--wait-timeout', '50s']);
  const waiting = proxy.fetch(RATE);
  await until(async () => (await proxy.json('/stats')).waiting === 1);
  expect(await proxy.stop()).toBe(0);
  expect((await waiting).status).toBe(503);
});

test('--public-rates opens rates to any site, and nothing else', async () => {
  const proxy = await startProxy(await startMock(), ['--public-rates', '--api-token', 'key']);
  const headers = { origin: 'https://shop.example', 'sec-fetch-site': 'cross-site' };
  for (const path of [RATE, '/convert?from=USD&to=EUR&amount=1', '/rates/currencies', '/rates/history?pair=USDJPY']) {
    const response = await proxy.fetch(path, { headers });
    expect([path, response.status, response.headers.get('access-control-allow-origin')]).toEqual([path, 200, '*']);
  }
  for (const path of ['/stats', '/calls', '/snapshot']) expect((await proxy.fetch(path)).status).toBe(401);
});

test('a provider on https is trusted through a private CA, and only so', async () => {
  const { cert, key, certFile } = selfSignedCertificate();
  const timestamp = Math.floor(Date.now() / 1000) - 1800;
  const keys = [];
  const server = createServer({ cert, key }, ({ headers }, response) => {
    keys.push(headers.authorization);
    response.end(JSON.stringify({ timestamp, base: 'USD', rates: { EUR: 0.8, JPY: 150 } }));
  });
  const url = `https://localhost:${await listen(server)}`;
  const args = ['--provider', 'open-exchange-rates', '--provider-key', 'id', '--provider-url', url];
  const [trusting, wary] = await Promise.all([
    startService('rates-proxy', args, { env: { NODE_EXTRA_CA_CERTS: certFile } }),
    startService('rates-proxy', args),
  ]);
  expect(await trusting.json('/rates?from=EUR&to=JPY')).toEqual({
    from: 'EUR',
    to: 'JPY',
    price: 187.5,
    timestamp: new Date(timestamp * 1000).toISOString(),
    derived: true,
  });
  expect((await trusting.fetch(`${RATE}&maxAge=10m`)).status).toBe(503);
  expect((await (await trusting.fetch('/rates?pair=USDGBP')).json()).detail).toContain('last answer lacked it');
  expect((await until(async () => (await wary.json('/stats')).lastError)).message).toMatch(/self.signed/);
  expect(keys).toEqual(['Token id']);
});
