import { Access } from './access';

const open = { host: '127.0.0.1', allowedHost: [], corsOrigin: ['https://shop.example'] };
const guarded = { ...open, apiToken: 's3cret' };
const container = { ...open, host: '0.0.0.0', allowedHost: ['queue'] };
const crossSite = { 'sec-fetch-site': 'cross-site' };

test.each([
  ['curl', open, '/stats', {}, undefined],
  ['our own page', open, '/stats', { 'sec-fetch-site': 'same-origin', origin: 'http://localhost:4000' }, undefined],
  ['a typed address', open, '/receive-message', { 'sec-fetch-site': 'none' }, undefined],
  ['an image on another site', open, '/receive-message?message=x', crossSite, 403],
  ['another port of this machine', open, '/stats', { 'sec-fetch-site': 'same-site' }, 403],
  ['another site, by its Origin', open, '/stats', { origin: 'http://other.example' }, 403],
  ['another site, by its Referer', open, '/stats', { referer: 'http://other.example/page' }, 403],
  ['a sandboxed frame', open, '/stats', { origin: 'null' }, 403],
  ['a named site', open, '/stats', { ...crossSite, origin: 'https://shop.example' }, undefined],
  ['a link to the status page', open, '/', { ...crossSite, accept: 'text/html' }, undefined],
  ['a link that would store', open, '/receive-message', { ...crossSite, accept: 'text/html' }, 403],
  ['a rebound name', open, '/stats', { host: 'other.example:4000' }, 403],
  ['a name that only starts like loopback', open, '/stats', { host: '127.0.0.1.other.example' }, 403],
  ['IPv6 loopback', open, '/stats', { host: '[::1]:4000' }, undefined],
  ['an allowed name', container, '/stats', { host: 'Queue:4000' }, undefined],
  ['a rebound name in a container', container, '/stats', { host: 'other.example' }, 403],
  ['no token', guarded, '/stats', {}, 401],
  ['a wrong token', guarded, '/stats', { authorization: 'Bearer s3creT' }, 401],
  ['the token', guarded, '/stats', { authorization: 'bearer  s3cret' }, undefined],
  ['the token, through a proxy', guarded, '/stats', { authorization: 'Bearer s3cret', host: 'q.example' }, undefined],
  ['a probe with no token', guarded, '/readyz', {}, undefined],
])('%s', (_who, settings, url, headers, status) => {
  const request = { url, headers: { host: 'localhost:4000', ...headers } };
  expect(new Access(settings).refusal(request)?.status).toBe(status);
});
