import type { ServerResponse } from 'node:http';
import { errorBody, ratesBody, send } from './rates';

const HOUR_MS = 3_600_000;
const HUGE_BYTES = 16 * 1024 * 1024;

type Answer = (response: ServerResponse, pairs: string[], delayMs: number) => void;

/** How a good call is answered in each mode. */
export const FAULTS = {
  none: (response, pairs) => send(response, ratesBody(pairs)),
  slow: (response, pairs, delayMs) => {
    const timer = setTimeout(() => send(response, ratesBody(pairs)), delayMs);
    response.on('close', () => clearTimeout(timer));
  },
  hang: () => undefined,
  drip: (response) => {
    const timer = setInterval(() => response.write(' '), 50);
    response.on('close', () => clearInterval(timer));
  },
  reset: (response) => void response.destroy(),
  fail: (response) => send(response, errorBody('Internal Server Error'), 500),
  garbage: (response) => send(response, '<html>Under maintenance</html>'),
  huge: (response, pairs) => send(response, ratesBody(pairs).padEnd(HUGE_BYTES)),
  empty: (response) => send(response, '[]'),
  'bad-row': (response, pairs) => send(response, ratesBody(pairs).replace(/"price":[^,]+/, '"price":null')),
  stale: (response, pairs) => send(response, ratesBody(pairs, Date.now() - HOUR_MS)),
  redirect: (response) => void response.writeHead(302, { location: '/healthz' }).end(),
  forbidden: (response) => send(response, errorBody('Forbidden')),
  quota: (response) => send(response, errorBody('Quota reached')),
} satisfies Record<string, Answer>;

export type Mode = keyof typeof FAULTS;
