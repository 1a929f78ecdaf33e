import { CURRENT_CURRENCIES } from '@evenkeel/currencies';
import { z } from 'zod';
import { DAY_MS, HOUR_MS } from '../cache/rules';
import { code, decimal, validRows, type Provider } from './provider';

const BASE = 'EUR';

const error = z.object({ message: z.string() });

/** A row has a date and no time, so it counts from the start of that day in UTC. */
const row = z
  .object({ date: z.iso.date(), base: code, quote: code, rate: decimal })
  .transform(({ date, base, quote, rate }) => ({ pair: base + quote, publishedAtMs: Date.parse(date), price: rate }));

export const frankfurter: Provider = {
  url: 'https://api.frankfurter.dev',
  needsKey: false,
  hasSpread: false,
  currencies: CURRENT_CURRENCIES,
  // Banks publish on working days: at Easter, Thursday's rate is the newest until Tuesday afternoon.
  defaults: { expirationMs: 7 * DAY_MS, refreshMs: HOUR_MS, dailyQuota: 500 },

  request(currencies) {
    // One code that it does not know would fail the whole call, so "all" leaves the choice to it.
    const isAll = currencies.length === CURRENT_CURRENCIES.length;
    const quotes = isAll ? '' : `&quotes=${currencies.filter((it) => it !== BASE).join()}`;
    return { path: `/v2/rates?base=${BASE}${quotes}`, headers: {}, base: BASE };
  },

  errorIn(body) {
    const words = error.safeParse(body).data?.message;
    return words === undefined ? undefined : { words };
  },

  quotesIn: (body) => validRows(row, body),
};
