import { duration } from '@evenkeel/config';
import { Problem } from '@evenkeel/service';
import type { Demand } from '../cache/rates-cache';

const MAX_PROBLEMS_NAMED = 20;
const MAX_CURRENCIES_LISTED = 30;
const MAX_AMOUNT_LENGTH = 64;

const LIST_SEPARATOR = /[,;]/;
const PAIR = /^([A-Z]{3})\s*(?:[/_:-]\s*)?([A-Z]{3})$/;
const AMOUNT = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?$/i;

export interface RatesQuery extends Demand {
  /** Asked for with `pair`, or with several `to`. */
  isList: boolean;
  /** Empty unless it was required. */
  amount: string;
}

type Parameter = 'from' | 'to' | 'pair' | 'maxAge' | 'amount' | 'other';

const quoted = (text: string): string => JSON.stringify(text.length > 20 ? `${text.slice(0, 20)}...` : text);

/** Reads one query, as people write it. It is on the hot route, where a schema would cost more than the answer. */
class QueryReader {
  private readonly problems: string[] = [];
  private lacksCurrency = false;

  constructor(private readonly currencies: ReadonlySet<string>) {}

  read(query: string, needsAmount: boolean): RatesQuery {
    const given: Record<Parameter, string[]> = { from: [], to: [], pair: [], maxAge: [], amount: [], other: [] };
    new URLSearchParams(query).forEach((value, name) => {
      const key = name === 'from' || name === 'to' || name === 'pair' ? name : canonical(name);
      given[key].push(key === 'other' ? name : value);
    });

    const isPairList = given.pair.length > 0;
    if (isPairList && given.from.length + given.to.length > 0)
      this.problems.push('give pair, or from and to, not both');
    const pairs = isPairList ? this.pairs(given.pair) : this.fromTo(given.from, given.to);
    const maxAgeMs = given.maxAge.length > 0 ? this.maxAgeMs(given.maxAge) : Infinity;
    const amount = needsAmount ? this.amount(given.amount) : '';
    if (this.problems.length > 0) throw this.refusal(given.other);
    return {
      pairs: pairs.length > 1 ? [...new Set(pairs)] : pairs,
      maxAgeMs,
      amount,
      isList: isPairList || pairs.length > 1,
    };
  }

  private fromTo(from: string[], to: string[]): string[] {
    const missing = 'is missing: give a currency code such as USD';
    const source = this.code('from', this.single('from', from, missing));
    const targets = items(to);
    if (targets.length === 0) this.problems.push(`to ${missing}`);
    return targets.map((target) => source + this.code('to', target));
  }

  private pairs(values: string[]): string[] {
    const pairs = items(values);
    if (pairs.length === 0) this.problems.push('pair is empty: give two currency codes such as USDJPY');
    return pairs.map((text) => {
      if (this.currencies.has(text.slice(0, 3)) && this.currencies.has(text.slice(3))) return text;
      const [, from, to] = PAIR.exec(text.trim().toUpperCase()) ?? [];
      if (!from) this.problems.push(`pair: ${quoted(text)} is not two currency codes such as USDJPY`);
      return this.code('pair', from) + this.code('pair', to);
    });
  }

  private code(name: string, text: string | undefined): string {
    if (text === undefined || this.currencies.has(text)) return text ?? '';
    const code = text.trim().toUpperCase();
    if (!this.currencies.has(code)) {
      this.problems.push(`${name}: ${quoted(text)} is not a currency that is served`);
      this.lacksCurrency = true;
    }
    return code;
  }

  private maxAgeMs(values: string[]): number {
    const maxAgeMs = duration.safeParse(this.single('maxAge', values, 'is empty')).data;
    if (!maxAgeMs) this.problems.push('maxAge: expected a duration above zero with a unit, such as 90s or 10m');
    return maxAgeMs ?? 0;
  }

  private amount(values: string[]): string {
    const amount = this.single('amount', values, 'is missing: give a number such as 12.34')?.trim();
    if (amount !== undefined && (amount.length > MAX_AMOUNT_LENGTH || !AMOUNT.test(amount))) {
      // 1,234 is a thousand in one country and one in the next.
      const hint = `with a point for decimals, no separator for thousands and at most ${MAX_AMOUNT_LENGTH} characters`;
      this.problems.push(`amount: ${quoted(amount)} is not a number such as 1234.56, ${hint}`);
    }
    return amount?.replace(/^\+/, '') ?? '';
  }

  private single(name: string, values: string[], whenMissing: string): string | undefined {
    if (values.length > 1) this.problems.push(`${name} is given more than once`);
    if (!values[0]) this.problems.push(`${name} ${whenMissing}`);
    return values[0] || undefined;
  }

  /** Other parameters, such as a browser's cache-buster, do no harm. Beside a problem they may be its cause. */
  private refusal(others: string[]): Problem {
    const all = [...new Set([...this.problems, ...others.map((name) => `${quoted(name)} is no parameter`)])];
    const named = all.slice(0, MAX_PROBLEMS_NAMED);
    if (all.length > named.length) named.push(`and ${all.length - named.length} more`);
    if (this.lacksCurrency) {
      const isShort = this.currencies.size <= MAX_CURRENCIES_LISTED;
      named.push(`the currencies are ${isShort ? [...this.currencies].join(' ') : 'at /rates/currencies'}`);
    }
    return new Problem(400, named.join('; '));
  }
}

function canonical(name: string): Parameter {
  const key = name.toLowerCase().replace(/[\s_[\]-]/g, '');
  if (key === 'from' || key === 'to' || key === 'pair' || key === 'amount') return key;
  if (key === 'pairs') return 'pair';
  return key === 'maxage' ? 'maxAge' : 'other';
}

const isPlain = (value: string): boolean => /^[A-Z]+$/.test(value);

const items = (values: string[]): string[] =>
  values.every(isPlain) ? values : values.flatMap((value) => value.split(LIST_SEPARATOR)).filter((it) => it.trim());

/** Throws one 400 that names every problem. */
export const readQuery = (query: string, currencies: ReadonlySet<string>, needsAmount = false): RatesQuery =>
  new QueryReader(currencies).read(query, needsAmount);
