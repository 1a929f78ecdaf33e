import { Child, listen, loneFlags, selfSignedCertificate, SERVICES, startService, tempDir } from '@evenkeel/testing';
import { once } from 'node:events';
import { get } from 'node:https';
import { createServer } from 'node:net';

const authorized = { authorization: 'Bearer s3cret' };

describe.each(SERVICES)('%s', (name) => {
  const dataDir = tempDir();
  let service;
  const call = (path, init = {}) => service.fetch(path, { ...init, headers: { ...authorized, ...init.headers } });

  async function failedStart(...args) {
    const child = Child.ofBin(name, [...(await loneFlags(name)), '--log-level=silent', '--port=0', ...args]);
    return [await child.exited, child.stderr];
  }

  beforeAll(async () => {
    const flags = ['--data-dir', dataDir, '--api-token=s3cret', '--cors-origin=https://Shop.example/'];
    service = await startService(name, [...(await loneFlags(name)), ...flags]);
  });

  test('documents its routes, each of which exists and, but for the probes, needs the token', async () => {
    const { paths } = await (await call('/openapi.json')).json();
    const common = ['/', '/docs', '/healthz', '/readyz', '/stats', '/metrics', '/openapi.json'];
    expect(Object.keys(paths)).toEqual(expect.arrayContaining(common));

    for (const [pattern, operations] of Object.entries(paths)) {
      for (const [verb, { summary, operationId }] of Object.entries(operations)) {
        const [path, method] = [pattern.replace(/\{\w+\}/g, 'x'), verb.toUpperCase()];
        const isGuarded = (await service.fetch(path, { method })).status === 401;
        // A body that is no JSON keeps a long poll from waiting.
        const body = method === 'POST' ? '{' : undefined;
        const answer = await (await call(path, { method, body, headers: { 'content-type': 'json' } })).text();
        expect({ path, operationId, summary, isGuarded, answer }).toEqual({
          path,
          operationId,
          summary: expect.stringMatching(/\w/),
          isGuarded: !/^\/(healthz|readyz)$/.test(path),
          answer: expect.not.stringMatching(/no such route|"status":(405|415|500)/),
        });
      }
    }
  });

  test('an error is a problem document, and is counted under a bounded label', async () => {
    const response = await call('/no/such/thing');
    expect(response.headers.get('content-type')).toBe('application/problem+json');
    expect(await response.json()).toMatchObject({ status: 404, detail: expect.stringContaining('no such route') });
    expect(await (await call('/metrics')).text()).toContain('http_requests_total{route="none",status="404"} 1');
  });

  test('lets in the named site and no other', async () => {
    const headers = { origin: 'https://shop.example', 'access-control-request-method': 'GET' };
    const preflight = await service.fetch('/stats', { method: 'OPTIONS', headers });
    expect([preflight.status, preflight.headers.get('access-control-allow-origin')]).toEqual([204, headers.origin]);
    expect((await call('/stats', { headers })).headers.get('access-control-allow-origin')).toBe(headers.origin);
    expect((await call('/stats', { headers: { origin: 'https://other.example' } })).status).toBe(403);
  });

  test('bad settings end the start with code 2, each one named', async () => {
    expect(await failedStart('--host=0.0.0.0', '--data-dri=x')).toEqual([
      2,
      expect.stringMatching(/--data-dri: .*Did you mean --data-dir\?\n.*--host 0.0.0.0 is open to other machines/),
    ]);
  });

  test('a port or a data folder in use is one plain sentence', async () => {
    const port = await listen(createServer());
    expect(await Promise.all([failedStart('--port', port), failedStart('--data-dir', dataDir)])).toEqual([
      [1, `${name} cannot start: Port ${port} is in use: choose another with --port.\n`],
      [1, `${name} cannot start: The data folder ${dataDir} is in use by another process.\n`],
    ]);
  });

  test('serves HTTPS', async () => {
    const { cert, certFile, keyFile } = selfSignedCertificate();
    const secure = await startService(name, [...(await loneFlags(name)), '--tls-cert', certFile, '--tls-key', keyFile]);
    const [response] = await once(get(`${secure.url}/healthz`, { ca: cert, agent: false }), 'response');
    expect(response.resume().statusCode).toBe(200);
  });

  test('stops cleanly on SIGTERM, having logged no token', async () => {
    expect(await service.stop()).toBe(0);
    expect(service.stderr).not.toContain('s3cret');
  });
});
