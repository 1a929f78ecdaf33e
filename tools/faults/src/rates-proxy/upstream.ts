import { listen } from '@evenkeel/testing';
import { createServer, type ServerResponse } from 'node:http';

const CODES = ['AUD', 'CAD', 'CHF', 'EUR', 'GBP', 'JPY', 'NZD', 'SGD', 'USD'];
export const PAIRS = CODES.flatMap((from) => CODES.filter((to) => to !== from).map((to) => from + to));
export const OUTAGES = ['hang', 'reset', 'fail', 'garbage', 'huge', 'stale'] as const;

const EDITIONS_KEPT = 1000;
const HOUR_MS = 3_600_000;

/** The rates of one call. */
export interface Edition {
  serial: number;
  /** On the clock of `performance.now()`. */
  bornAtMs: number;
  timestamp: string;
}

/** It names its call and its pair, and has more digits than a double. */
export const priceOf = (pair: string, { serial }: Edition): string =>
  `${serial}.${100 + PAIRS.indexOf(pair)}0000000000000007`;

export function rateJson(pair: string, edition: Edition, timeField = 'timestamp'): string {
  const price = priceOf(pair, edition);
  const numbers = `"bid":${price}1,"ask":${price}2,"price":${price}`;
  return `{"from":"${pair.slice(0, 3)}","to":"${pair.slice(3)}",${numbers},"${timeField}":"${edition.timestamp}"}`;
}

/** A One-Frame whose every price can be traced to the call that brought it. */
export class Upstream {
  port = 0;
  calls = 0;
  outage: (typeof OUTAGES)[number] | undefined;
  readonly editions = new Map<number, Edition>();

  static async start(): Promise<Upstream> {
    const upstream = new Upstream();
    upstream.port = await listen(createServer((_request, response) => upstream.answer(response)));
    return upstream;
  }

  private answer(response: ServerResponse): unknown {
    const serial = ++this.calls;
    const ageMs = this.outage === 'stale' ? HOUR_MS : 0;
    const edition = {
      serial,
      bornAtMs: performance.now() - ageMs,
      timestamp: new Date(Date.now() - ageMs).toISOString(),
    };
    this.editions.set(serial, edition).delete(serial - EDITIONS_KEPT);
    const body = `[${PAIRS.map((pair) => rateJson(pair, edition, 'time_stamp')).join()}]`;
    switch (this.outage) {
      case 'hang':
        return response.write(body.slice(0, 1000));
      case 'reset':
        return response.destroy();
      case 'fail':
        return response.writeHead(500).end();
      case 'garbage':
        return response.end(body.slice(0, -10));
      case 'huge':
        return response.end(body.padEnd(4 * 2 ** 20));
      default:
        return response.end(body);
    }
  }
}
