import { CURRENT_CURRENCIES } from '@evenkeel/currencies';
import { z } from 'zod';
import { HOUR_MS } from '../cache/rules';
import { code, decimal, validRows, type Provider } from './provider';

const error = z.object({ error: z.literal(true), message: z.string(), description: z.string().default('') });

const latest = z.object({
  timestamp: decimal.transform((seconds) => Math.floor(Number(seconds) * 1000)).refine((ms) => ms < 1e13),
  base: code,
  rates: z.record(z.string(), z.unknown()),
});

const row = z.tuple([code, decimal]).transform(([to, price]) => ({ to, price }));

export const openExchangeRates: Provider = {
  url: 'https://openexchangerates.org',
  needsKey: true,
  hasSpread: false,
  currencies: CURRENT_CURRENCIES,
  // The free plan is hourly, so a rate may be an hour old when it comes, and has 1,000 calls a month: 32 × 31 is 992.
  defaults: { expirationMs: 3 * HOUR_MS, refreshMs: HOUR_MS, dailyQuota: 32 },

  // The free plan has no other base.
  request: (_currencies, key) => ({
    path: '/api/latest.json',
    headers: { authorization: `Token ${key}` },
    base: 'USD',
  }),

  errorIn(body) {
    const { data } = error.safeParse(body);
    if (!data) return undefined;
    const kind = data.message === 'access_restricted' ? 'quota' : undefined;
    return { kind, words: `${data.message} ${data.description}`.trim() };
  },

  quotesIn(body) {
    const { data } = latest.safeParse(body);
    if (!data) return [];
    const { timestamp, base, rates } = data;
    const rows = validRows(row, Object.entries(rates));
    return rows.map(({ to, price }) => ({ pair: base + to, publishedAtMs: timestamp, price }));
  },
};
