import { findQuote, unpackQuotes, type Call, type Quote } from './call';

const SIGNIFICANT_DIGITS = 12;

/** What a provider's quotes are like. */
export interface Quoting {
  /** Every quote is from this currency, and the other pairs are derived. Without it, every pair is quoted. */
  base?: string;
  hasSpread: boolean;
}

export interface Rate {
  price: string;
  timestamp: string;
  derived: boolean;
  /** What its age is counted from: the start of the call or its timestamp, whichever is older. */
  bornAtMs: number;
  json: string;
}

export const isIdentity = (pair: string): boolean => pair.startsWith(pair.slice(3));

/** A double carries 15 digits or more, so the quotient is good to the 12 that are kept. */
const divide = (dividend?: string, divisor?: string): string | undefined =>
  dividend && divisor && String(Number((Number(dividend) / Number(divisor)).toPrecision(SIGNIFICANT_DIGITS)));

/** Selling one currency through the base buys the base with it, so the bid of the cross takes the first leg's ask. */
function cross(pair: string, from: Quote, to: Quote): Quote {
  return {
    pair,
    publishedAtMs: Math.min(from.publishedAtMs, to.publishedAtMs),
    price: divide(to.price, from.price)!,
    bid: divide(to.bid, from.ask),
    ask: divide(to.ask, from.bid),
  };
}

function unit(pair: string, publishedAtMs: number, { hasSpread }: Quoting): Quote {
  return hasSpread ? { pair, publishedAtMs, price: '1', bid: '1', ask: '1' } : { pair, publishedAtMs, price: '1' };
}

type Timing = Pick<Call, 'atMs' | 'behindMs'>;

const bornAtMs = ({ atMs, behindMs = 0 }: Timing, publishedAtMs: number): number =>
  Math.min(atMs, publishedAtMs - behindMs);

/** The rate of a pair by one call, whose quotes `find` looks up. */
function rateOf(pair: string, call: Timing, quoting: Quoting, find: (pair: string) => Quote | undefined): Rate | null {
  const { base } = quoting;
  const [from, to] = [pair.slice(0, 3), pair.slice(3)];
  const derived = base !== undefined && from !== base && from !== to;
  let quote: Quote | undefined;
  if (from === to) quote = unit(pair, call.atMs + (call.behindMs ?? 0), quoting);
  else if (!derived) quote = find(pair);
  else {
    const [first, second] = [find(base + from), to === base ? unit(pair, Infinity, quoting) : find(base + to)];
    quote = first && second && cross(pair, first, second);
  }
  if (!quote) return null;

  const { bid, ask, price, publishedAtMs } = quote;
  const timestamp = new Date(publishedAtMs).toISOString();
  // Joined, not added: that makes one flat string, which is smaller and quicker to send.
  const json = [
    `{"from":"${from}","to":"${to}",`,
    bid ? `"bid":${bid},"ask":${ask},` : '',
    `"price":${price},"timestamp":"${timestamp}"`,
    derived ? ',"derived":true}' : '}',
  ].join('');
  return { price, timestamp, derived, bornAtMs: bornAtMs(call, publishedAtMs), json };
}

export const pastRate = (pair: string, call: Call, quoting: Quoting): Rate | null =>
  rateOf(pair, call, quoting, (it) => findQuote(call.quotes ?? '', it));

/** The rates of one good call. Each is serialized once, when it is first asked for. */
export class Snapshot {
  readonly id: string;
  readonly etag: string;
  readonly quotes: ReadonlyMap<string, Quote>;
  readonly calledAtMs: number;
  /** That of its youngest rate. */
  readonly bornAtMs: number;

  private readonly rates = new Map<string, Rate | null>();

  /** `offsetMs` turns this process's time into the store's. It is fixed here, so no clock that is set back adds life. */
  constructor(
    private readonly call: Timing & Pick<Call, 'id' | 'quotes'>,
    private readonly quoting: Quoting,
    readonly offsetMs: number,
  ) {
    const { id, quotes = '' } = call;
    const unpacked = unpackQuotes(quotes);
    this.id = id;
    this.calledAtMs = call.atMs;
    this.etag = `"${id}"`;
    this.quotes = new Map(unpacked.map((quote) => [quote.pair, quote]));
    this.bornAtMs = bornAtMs(call, Math.max(...unpacked.map((quote) => quote.publishedAtMs)));
  }

  rate(pair: string): Rate | null {
    let rate = this.rates.get(pair);
    if (rate === undefined) {
      rate = rateOf(pair, this.call, this.quoting, (it) => this.quotes.get(it));
      this.rates.set(pair, rate);
    }
    return rate;
  }
}
