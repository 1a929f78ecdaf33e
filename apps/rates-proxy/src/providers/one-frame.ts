import { ONE_FRAME_CURRENCIES } from '@evenkeel/currencies';
import { z } from 'zod';
import { MINUTE_MS } from '../cache/rules';
import { code, decimal, pairsOf, validRows, type AnswerFault, type Provider } from './provider';

/** All pairs of one more would pass One-Frame's limit of 4,095 characters in a URL. */
const MAX_DIRECT_CURRENCIES = 18;

const ERRORS = new Map<string, AnswerFault>([
  ['Forbidden', 'refused'],
  ['Quota reached', 'quota'],
  ['Invalid Currency Pair', 'rejected'],
  ['No currency pair provided', 'rejected'],
]);

const error = z.object({ error: z.string() });

/** One with no zone is in UTC too, though `Date` would read it as local time. */
const instant = z.iso
  .datetime({ local: true, offset: true })
  .transform((text) => Date.parse(/(Z|[+-]\d\d:\d\d)$/.test(text) ? text : `${text}Z`));

const row = z
  .object({ from: code, to: code, bid: decimal, ask: decimal, price: decimal, time_stamp: instant })
  .transform(({ from, to, time_stamp, ...numbers }) => ({ pair: from + to, publishedAtMs: time_stamp, ...numbers }));

export const oneFrame: Provider = {
  url: 'http://127.0.0.1:8088',
  needsKey: true,
  hasSpread: true,
  currencies: ONE_FRAME_CURRENCIES,
  defaults: { expirationMs: 5 * MINUTE_MS, refreshMs: 4 * MINUTE_MS, dailyQuota: 1000 },

  request(currencies, token) {
    const base = currencies.length > MAX_DIRECT_CURRENCIES ? 'USD' : undefined;
    return { path: `/rates?pair=${pairsOf(currencies, base).join('&pair=')}`, headers: { token }, base };
  },

  errorIn(body) {
    const words = error.safeParse(body).data?.error;
    return words === undefined ? undefined : { kind: ERRORS.get(words), words };
  },

  quotesIn: (body) => validRows(row, body),
};
