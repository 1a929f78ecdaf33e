import { CURRENT_CURRENCIES, ONE_FRAME_CURRENCIES } from '@evenkeel/currencies';
import { freePort, listen, until } from '@evenkeel/testing';
import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { gzipSync } from 'node:zlib';
import { CUT_OFF } from '../cache/call';
import { startMock } from '../service.fixture';
import { frankfurter } from './frankfurter';
import { oneFrame } from './one-frame';
import { openExchangeRates } from './open-exchange-rates';
import { Upstream } from './upstream';

const defaults = { provider: oneFrame, key: 'demo', currencies: ['EUR', 'JPY', 'USD'], waitMs: 20_000 };

async function fetchQuotes(options) {
  const answer = await new Upstream({ ...defaults, ...options }).fetchQuotes(new AbortController().signal);
  if (answer.quotes) expect(Math.abs(answer.sentAtMs - Date.now())).toBeLessThan(60_000);
  return answer.quotes ?? answer;
}

/** What the upstream makes of one answer, and the request that it sent. */
async function answered(
  provider,
  body,
  { status = 200, headers = {}, host = '127.0.0.1', root = '', ...options } = {},
) {
  let request;
  const server = createServer((incoming, response) => {
    request = incoming;
    response
      .writeHead(status, headers)
      .end(typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));
  });
  const outcome = await fetchQuotes({ provider, url: `http://${host}:${await listen(server)}${root}`, ...options });
  return { outcome, request };
}

describe('against the mock', () => {
  let mock;
  beforeAll(async () => (mock = await startMock()));

  test.each([
    ['hang', 'timeout', 'no whole answer in 300 ms'],
    ['drip', 'timeout', 'no whole answer in 300 ms'],
    ['slow', 'timeout', 'no whole answer in 300 ms'],
    ['reset', 'network', 'socket hang up'],
    ['fail', 'server', 'HTTP 500'],
    ['garbage', 'garbled', 'not JSON'],
    ['huge', 'garbled', 'over 1048576 bytes'],
    ['empty', 'garbled', 'no valid rate'],
    ['redirect', 'rejected', 'redirects are not followed'],
    ['forbidden', 'refused', 'Forbidden'],
    ['quota', 'quota', 'Quota reached'],
  ])('%s is a %s failure', async (mode, kind, words) => {
    await mock.fault(mode);
    const outcome = await fetchQuotes({ url: mock.url, waitMs: kind === 'timeout' ? 300 : 20_000 });
    expect(outcome).toEqual({ kind, message: expect.stringContaining(words) });
  });

  test.each([
    ['bad-row', 3, 5],
    ['none', 18, 18 * 17],
    ['none', 19, 19],
    ['none', 162, 161],
  ])('in mode %s, %i currencies bring %i quotes', async (mode, count, quotes) => {
    await mock.fault(mode);
    expect(await fetchQuotes({ url: mock.url, currencies: ONE_FRAME_CURRENCIES.slice(0, count) })).toHaveLength(quotes);
  });
});

test('a closed port is a network failure', async () => {
  const outcome = await fetchQuotes({ url: `http://127.0.0.1:${await freePort()}` });
  expect(outcome).toEqual({ kind: 'network', message: expect.stringContaining('ECONNREFUSED') });
});

test.each(['90', 'Wed, 02 Jan 2030 00:01:30 GMT'])(
  'Retry-After: %s is read by the clock of the upstream',
  async (after) => {
    const headers = { date: 'Wed, 02 Jan 2030 00:00:00 GMT', 'retry-after': after };
    const { outcome } = await answered(oneFrame, '', { status: 503, headers });
    expect(outcome).toMatchObject({ kind: 'server', retryAfterMs: 90_000 });
  },
);

test('the limit on an answer holds for its unpacked size', async () => {
  const packed = gzipSync('[]'.padEnd(2 * 1024 * 1024));
  const { outcome } = await answered(oneFrame, packed, { headers: { 'content-encoding': 'gzip' } });
  expect(outcome).toEqual({ kind: 'garbled', message: expect.stringContaining('over 1048576 bytes') });
});

describe('with a proxy in the environment', () => {
  const environment = process.env;
  afterEach(() => (process.env = environment));

  async function useProxy(onConnection) {
    const url = `http://127.0.0.1:${await listen(createTcpServer(onConnection))}`;
    process.env = { HTTP_PROXY: url, HTTPS_PROXY: url };
  }

  /** All that the proxy is sent. It answers with `status`, and hangs up on the first bytes after that. */
  async function startProxy(status = '200 OK') {
    const heard = [];
    await useProxy((socket) =>
      socket.on('data', (bytes) => {
        if (heard.push(bytes.toString('latin1')) > 1) socket.destroy();
        else socket.write(`HTTP/1.1 ${status}\r\ncontent-length: 0\r\n\r\n`);
      }),
    );
    return heard;
  }

  test("a proxy's refusal is not taken for the upstream's", async () => {
    await startProxy('403 Forbidden');
    expect(await fetchQuotes({ url: `https://0.0.0.0:${await freePort()}` })).toEqual({
      kind: 'network',
      message: 'The upstream cannot be reached (the proxy answered HTTP 403).',
    });
  });

  test.each(['', 'HTTP/1.1 200 OK\r\n\r\n'])('a call that is given up after %j leaves no connection', async (said) => {
    let socket;
    await useProxy((it) => (socket = it).once('data', () => it.write(said)));
    const stopping = new AbortController();
    const upstream = new Upstream({ ...defaults, url: `https://0.0.0.0:${await freePort()}` });
    const outcome = upstream.fetchQuotes(stopping.signal);
    await until(() => socket?.bytesRead > (said ? 200 : 0));
    stopping.abort();
    expect(await outcome).toEqual(CUT_OFF);
    await until(() => socket.destroyed);
  });

  // 0.0.0.0 leads to this machine, though it does not count as loopback.
  test.each(['127.0.0.1', '0.0.0.0'])('a plain upstream at %s is called directly', async (host) => {
    const heard = await startProxy();
    const { request } = await answered(oneFrame, [], { host });
    expect([request.headers.token, heard]).toEqual(['demo', []]);
  });

  test('an https upstream is called through a tunnel that hides the token, unless it is on loopback', async () => {
    const [heard, port] = [await startProxy(), await freePort()];
    expect((await fetchQuotes({ url: `https://127.0.0.1:${port}` })).message).toContain('ECONNREFUSED');
    await fetchQuotes({ url: `https://0.0.0.0:${port}`, key: 's3cr3t' });
    expect(heard).toEqual([expect.stringMatching(`^CONNECT 0.0.0.0:${port} `), expect.any(String)]);
    expect(heard.join()).not.toContain('s3cr3t');
  });
});

describe('One-Frame', () => {
  const row = (fields = '') =>
    `{"from":"USD","to":"JPY","bid":0.10,"ask":1.2E-4,"price":0.71810472617368925,"time_stamp":"${fields}"}`;
  const good = row('2030-01-02T03:04:05Z');

  test.each([
    ['05.734Z', 5734],
    ['05.1Z', 5100],
    ['05Z', 5000],
    ['05.000', 5000],
    ['05+00:00', 5000],
  ])('keeps the digits, and reads a time that ends in %s', async (end, ms) => {
    const { outcome } = await answered(oneFrame, `[${row(`2030-01-02T03:04:${end}`)}]`);
    const publishedAtMs = Date.UTC(2030, 0, 2, 3, 4, 0, ms);
    expect(outcome).toEqual([
      { pair: 'USDJPY', bid: '0.10', ask: '1.2E-4', price: '0.71810472617368925', publishedAtMs },
    ]);
  });

  test.each([
    ['0.71810472617368925', '0'],
    ['0.71810472617368925', '-1'],
    ['0.71810472617368925', '1e999'],
    ['0.71810472617368925', '"1,\\"x\\":1"'],
    ['0.71810472617368925', '{"isLosslessNumber":true,"value":"1}"}'],
    ['0.71810472617368925', '{"__proto__":1,"value":"0x10"}'],
    ['0.71810472617368925', '1,"price":2'],
    ['2030-01-02', '2030-02-30'],
    ['"EUR"', '"GBP"'],
    [/.+/, 'null'],
  ])('a row whose %s is %s costs only its own pair', async (part, bad) => {
    const { outcome } = await answered(oneFrame, `[${good.replace('JPY', 'EUR').replace(part, bad)},${good}]`);
    expect(outcome.map(({ pair }) => pair)).toEqual(['USDJPY']);
  });

  test('a token that the upstream quotes is concealed', async () => {
    const { outcome, request } = await answered(oneFrame, { error: 'No such token: s3cr3t' }, { key: 's3cr3t' });
    expect(request.headers.token).toBe('s3cr3t');
    expect(outcome.message).toBe('The upstream failed (HTTP 200, No such token: ***).');
  });
});

describe('Open Exchange Rates', () => {
  test.each(['', '/', '/api', '/api/', '/api/latest.json'])('is found from the address %j', async (root) => {
    const body = '{"timestamp":1900000000,"base":"USD","rates":{"USD":1,"EUR":0.9100,"JPY":null,"BTC":1e-5}}';
    const { outcome, request } = await answered(openExchangeRates, body, { root });
    expect([request.url, request.headers.authorization]).toEqual(['/api/latest.json', 'Token demo']);
    expect(outcome).toEqual([{ pair: 'USDEUR', price: '0.9100', publishedAtMs: 1_900_000_000_000 }]);
  });

  test.each([
    [401, 'invalid_app_id', 'refused'],
    [403, 'not_allowed', 'refused'],
    [403, 'access_restricted', 'quota'],
    [429, 'access_restricted', 'quota'],
    [404, 'not_found', 'rejected'],
  ])('%i %s is a %s failure', async (status, message, kind) => {
    const { outcome } = await answered(
      openExchangeRates,
      { error: true, status, message, description: 'Why.' },
      { status },
    );
    expect(outcome).toEqual({ kind, message: expect.stringContaining(`${message} Why.`) });
  });
});

describe('Frankfurter', () => {
  test('each row has its own date', async () => {
    const rows = [
      { date: '2030-01-04', base: 'EUR', quote: 'EUR', rate: 1 },
      { date: '2030-01-03', base: 'EUR', quote: 'JPY', rate: 160.5 },
      { date: '2030-01-04', base: 'EUR', quote: 'USD', rate: 1.1 },
    ];
    const { outcome, request } = await answered(frankfurter, rows, { root: '/mirror' });
    expect(request.url).toBe('/mirror/v2/rates?base=EUR&quotes=JPY,USD');
    expect(outcome).toEqual([
      { pair: 'EURJPY', price: '160.5', publishedAtMs: Date.UTC(2030, 0, 3) },
      { pair: 'EURUSD', price: '1.1', publishedAtMs: Date.UTC(2030, 0, 4) },
    ]);
  });

  test('is asked for no list of all currencies, and its errors are told', async () => {
    const error = { status: 422, message: 'invalid currency: ABC' };
    const { outcome, request } = await answered(frankfurter, error, { status: 422, currencies: CURRENT_CURRENCIES });
    expect(request.url).toBe('/v2/rates?base=EUR');
    expect(outcome).toEqual({ kind: 'rejected', message: expect.stringContaining(error.message) });
  });
});
