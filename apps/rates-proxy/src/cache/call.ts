/** The ways in which a call can fail, and whether one may pass at any moment or waits on a person or a reset. */
export const FAILURES = {
  network: 'passing',
  timeout: 'passing',
  server: 'passing',
  garbled: 'passing',
  stale: 'passing',
  refused: 'lasting',
  quota: 'lasting',
  rejected: 'lasting',
} as const;

export interface Failure {
  kind: keyof typeof FAILURES;
  /** A sentence that holds no secret. */
  message: string;
  /** How long the upstream asked us to stay away. */
  retryAfterMs?: number;
}

export const CUT_OFF: Failure = { kind: 'network', message: 'The call was cut off as the service ended.' };
const STALE: Failure = { kind: 'stale', message: 'The upstream sent only stale rates, or its clock and ours differ.' };

/** One pair as the upstream gave it. Numbers are text, to keep its digits. */
export interface Quote {
  /** Such as `USDJPY`. */
  pair: string;
  publishedAtMs: number;
  price: string;
  bid?: string;
  ask?: string;
}

export interface Answer {
  quotes: Quote[];
  /** By the upstream's clock, if it told. */
  sentAtMs?: number;
}

/** A finished call to the upstream, as it is stored. The newest one that has quotes is the snapshot. */
export interface Call {
  /** Replicas that have lost their store may call in the same millisecond, so the time alone will not do. */
  id: string;
  /** Names the request, since the same store may have served another URL or other currencies. */
  source: string;
  /** When it began, by the store's clock. */
  atMs: number;
  /** The same in steady time. */
  steadyAtMs: number;
  /** How far the store's clock was behind the upstream's, and so how much older the quotes are than they look. */
  behindMs?: number;
  durationMs: number;
  failure?: Failure;
  /** A line for each quote. A day of them is kept, and one text takes a fraction of the memory of its objects. */
  quotes?: string;
}

export const packQuotes = (quotes: Quote[]): string =>
  quotes.map(({ pair, publishedAtMs, price, bid, ask }) => [pair, publishedAtMs, price, bid, ask].join()).join('\n');

export type Outcome = Pick<Call, 'quotes' | 'behindMs' | 'failure'>;

/** What is kept of a call that ended at `nowMs`. Quotes that have expired already are dropped. */
export function outcomeOf(answer: Answer | Failure, nowMs: number, expirationMs: number): Outcome {
  if ('kind' in answer) return { failure: answer };
  const behindMs = Math.max(0, (answer.sentAtMs ?? 0) - nowMs);
  const live = answer.quotes.filter(({ publishedAtMs }) => publishedAtMs > nowMs + behindMs - expirationMs);
  return live.length > 0 ? { quotes: packQuotes(live), behindMs } : { failure: STALE };
}

function unpack(line: string): Quote {
  const [pair = '', publishedAtMs, price = '', bid, ask] = line.split(',');
  return { pair, publishedAtMs: Number(publishedAtMs), price, bid: bid || undefined, ask: ask || undefined };
}

export const unpackQuotes = (packed: string): Quote[] => (packed ? packed.split('\n').map(unpack) : []);

export function findQuote(packed: string, pair: string): Quote | undefined {
  const start = packed.indexOf(pair);
  if (start < 0) return undefined;
  const end = packed.indexOf('\n', start);
  return unpack(packed.slice(start, end < 0 ? undefined : end));
}
