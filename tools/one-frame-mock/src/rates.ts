import { ONE_FRAME_CURRENCIES } from '@evenkeel/currencies';
import Big from 'big.js';
import type { ServerResponse } from 'node:http';

const known = new Set(ONE_FRAME_CURRENCIES);

export const errorBody = (error: string): string => JSON.stringify({ error });

export function send(response: ServerResponse, body: string, status = 200): void {
  response.writeHead(status, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(body) });
  response.end(body);
}

/** Bid and ask are unrelated, and the price is their exact mean, which has more digits than a double. */
function row(pair: string, timeStamp: string): string {
  const [bid, ask] = [Math.random(), Math.random()];
  const price = Big(bid).plus(ask).times(0.5).toFixed();
  const currencies = `"from":"${pair.slice(0, 3)}","to":"${pair.slice(3)}"`;
  return `{${currencies},"bid":${bid},"ask":${ask},"price":${price},"time_stamp":"${timeStamp}"}`;
}

/** What One-Frame answers to a caller whose token and quota are good. */
export function ratesBody(pairs: string[], atMs = Date.now()): string {
  if (pairs.length === 0) return errorBody('No currency pair provided');
  if (!pairs.every((pair) => known.has(pair.slice(0, 3)) && known.has(pair.slice(3)))) {
    return errorBody('Invalid Currency Pair');
  }
  const timeStamp = new Date(atMs).toISOString().replace(/\.?0*Z$/, 'Z');
  const rows = pairs.filter((pair) => pair.slice(0, 3) !== pair.slice(3)).map((pair) => row(pair, timeStamp));
  const cut = Math.floor(Math.random() * rows.length);
  return `[${[...rows.slice(cut), ...rows.slice(0, cut)].join(',')}]`;
}
