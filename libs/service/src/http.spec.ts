import { loneFlags, startService } from '@evenkeel/testing';
import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';

const HEAD = 'HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n';

// Any service would do.
describe('the HTTP server', () => {
  let service;
  beforeAll(async () => {
    const flags = [...(await loneFlags('rates-proxy')), '--cors-origin=https://shop.example'];
    service = await startService('rates-proxy', flags);
  });

  function send(bytes) {
    const socket = connect(Number(new URL(service.url).port), '127.0.0.1');
    socket.write(bytes);
    return socket;
  }

  test.each([
    ['a space in the URL', `GET /rates?pair=USD JPY ${HEAD}\r\n`, 400, 'percent-encode'],
    // It is refused at its last byte, so none is left unread to cause a reset.
    ['too long a URL', `GET /${'a'.repeat(64 * 1024)}`, 431, 'over 65536 bytes'],
    ['the wrong method', `DELETE /stats?all ${HEAD}\r\n`, 405, 'takes GET, HEAD.'],
  ])('%s gets a problem document', async (_what, request, status, detail) => {
    const [head, body] = (await text(send(request))).split('\r\n\r\n');
    expect(head).toMatch(new RegExp(`^HTTP/1.1 ${status} .*content-type: application/problem\\+json`, 's'));
    expect(JSON.parse(body)).toMatchObject({ status, detail: expect.stringContaining(detail) });
  });

  test('takes a whole URL as the target', async () => {
    expect(await text(send(`GET http://localhost/rates?pair=USDUSD ${HEAD}\r\n`))).toContain('"price":1');
  });

  test('tells caches to keep no figures, and that an answer depends on the site that asks', async () => {
    expect((await service.fetch('/stats')).headers.get('cache-control')).toBe('no-store');
    expect((await service.fetch('/rates?pair=USDUSD')).headers.get('vary')).toBe('origin');
  });

  test('a client that stalls in its body does not spoil a stop', async () => {
    const head = `OPTIONS /rates/currencies ${HEAD}content-length: 9\r\ncontent-type: text/plain\r\n`;
    await once(send(`${head}expect: 100-continue\r\n\r\n`), 'data');
    expect(await service.stop()).toBe(0);
  });
});
