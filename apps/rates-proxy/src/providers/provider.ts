import { LosslessNumber } from 'lossless-json';
import { z } from 'zod';
import type { Failure, Quote } from '../cache/call';
import type { Rules } from '../cache/rules';

/** Whether rates are stale is for the cache to say, which has the clock. */
export type AnswerFault = Exclude<Failure['kind'], 'stale'>;

/** One request that brings every rate. */
export interface RatesRequest {
  /** With its query. */
  path: string;
  headers: Record<string, string>;
  /** Set when only pairs from this currency are quoted. */
  base?: string;
}

/** What tells one source of rates from another. `Upstream` does the rest. */
export interface Provider {
  url: string;
  needsKey: boolean;
  hasSpread: boolean;
  currencies: readonly string[];
  /** They fit its free plan. */
  defaults: Omit<Rules, 'waitMs'>;
  request(currencies: readonly string[], key: string): RatesRequest;
  /** The error that a body reports, in the provider's own words. Without a `kind`, the HTTP status decides. */
  errorIn(body: unknown): { kind?: AnswerFault; words: string } | undefined;
  /** Leaves out each row that is not valid. Numbers in the body are `LosslessNumber`s. */
  quotesIn(body: unknown): Quote[];
}

/** A positive number with the upstream's digits. The bounds keep every cross rate finite, and every product short. */
export const decimal = z
  .instanceof(LosslessNumber)
  .transform(({ value }) => value)
  .refine((digits) => digits.length <= 64 && Number(digits) > 1e-30 && Number(digits) < 1e30);

export const code = z.string().regex(/^[A-Z]{3}$/);

export const validRows = <Row>(row: z.ZodType<Row>, rows: unknown): Row[] =>
  Array.isArray(rows) ? rows.flatMap((it) => row.safeParse(it).data ?? []) : [];

export const pairsOf = (currencies: readonly string[], base?: string): string[] =>
  (base ? [base] : currencies).flatMap((from) => currencies.filter((to) => to !== from).map((to) => from + to));
