import ms, { type StringValue } from 'ms';
import { readFileSync } from 'node:fs';
import xbytes from 'xbytes';
import { z } from 'zod';

/** Reads one value from its text, whether that came from a flag, a variable, a file or a query. */
export type ValueType<Value> = z.ZodType<Value, string>;

const descriptions = z.registry<{ placeholder: string; expected: string }>();

/** `read` gets trimmed text and returns `undefined` to refuse it. The text is not echoed, since it may be a secret. */
export function valueType<Value>(
  placeholder: string,
  expected: string,
  read: (text: string) => Value | undefined,
): ValueType<Value> {
  const message = `expected ${expected}`;
  return z
    .string(message)
    .transform((text, context) => {
      // Text copied from a web page often has no-break spaces.
      const value = read(text.replaceAll('\u00a0', ' ').trim());
      if (value !== undefined) return value;
      context.addIssue({ code: 'custom', message });
      return z.NEVER;
    })
    .register(descriptions, { placeholder, expected });
}

export const describe = (type: z.ZodType): { placeholder: string; expected: string } => ({
  placeholder: 'VALUE',
  expected: 'a value',
  ...descriptions.get(type),
});

export const text = (placeholder = 'TEXT'): ValueType<string> =>
  valueType(placeholder, 'some text', (value) => value || undefined);

/** A secret that goes in an HTTP header. */
export const token: ValueType<string> = valueType('TOKEN', 'ASCII text with no spaces', (value) =>
  /^[\x21-\x7e]+$/.test(value) ? value : undefined,
);

export function integer(min: number, max = Number.MAX_SAFE_INTEGER): ValueType<number> {
  const range = max === Number.MAX_SAFE_INTEGER ? `of ${min} or more` : `from ${min} to ${max}`;
  return valueType('N', `a whole number ${range}`, (digits) => {
    const value = /^[+-]?(\d+|\d{1,3}([,_ ]\d{3})+)$/.test(digits) ? Number(digits.replace(/[,_ ]/g, '')) : NaN;
    return value >= min && value <= max ? value : undefined;
  });
}

export const choice = <const Word extends string>(words: readonly Word[]): ValueType<Word> =>
  valueType(words.join('|'), `one of ${words.join(', ')}`, (word) => words.find((it) => it === word.toLowerCase()));

export const yesNo: ValueType<boolean> = valueType('true|false', 'true or false', (word) => {
  if (/^(true|yes|on|1)$/i.test(word)) return true;
  return /^(false|no|off|0)$/i.test(word) ? false : undefined;
});

/** Adds a word such as `never` or `none` to a type, with the value that it stands for. */
export function orWord<Value, const Meaning>(
  type: ValueType<Value>,
  word: string,
  meaning: Meaning,
): ValueType<Value | Meaning> {
  const { placeholder, expected } = describe(type);
  return valueType(`${placeholder}|${word}`, `${expected}; or ${word}`, (value) =>
    value.toLowerCase() === word ? meaning : type.safeParse(value).data,
  );
}

function readDurationMs(value: string): number | undefined {
  if (value === '0') return 0;
  const part = /(?:\d+(?:\.\d+)?|\.\d+) *[a-z]+ */giy;
  const parts = value.length > 64 ? [] : (value.match(part) ?? []);
  const totalMs = parts.reduce((sum, it) => sum + ms(it.trim() as StringValue), 0);
  return value && parts.join('') === value && Number.isFinite(totalMs) ? totalMs : undefined;
}

/** In milliseconds, zero included. For a span that is compared with a clock; one that sets a timer is a `timeout`. */
export const duration: ValueType<number> = valueType(
  'DURATION',
  'a duration with a unit, such as 250ms, 10s, 5 minutes or 1h30m',
  readDurationMs,
);

/** In milliseconds. Node fires a timer at once when it is set for more than 24.8 days. */
export const timeout: ValueType<number> = valueType(
  'DURATION',
  'a duration with a unit from 1ms to 24 days, such as 250ms, 10s or 5 minutes',
  (value) => {
    const valueMs = readDurationMs(value) ?? 0;
    return valueMs >= 1 && valueMs <= ms('24d') ? Math.round(valueMs) : undefined;
  },
);

/** In bytes. As in Kubernetes, `M` and `MB` are decimal, and `Mi` and `MiB` binary. */
export const size: ValueType<number> = valueType('SIZE', 'a size with a unit, such as 512KiB or 64MB', (value) => {
  const [, amount, prefix = '', binary] = /^(\d+(?:\.\d+)?) *(?:b|([kmgt])(i)?b?)$/i.exec(value) ?? [];
  // To xbytes a small b means bits, which nobody means here.
  const bytes = amount && xbytes.parseSize(`${amount} ${prefix.toUpperCase()}${binary ? 'i' : ''}B`);
  return bytes ? Math.ceil(bytes) : undefined;
});

/** The URL as it was typed, but for the letter case of its scheme. */
export const url = (...schemes: string[]): ValueType<string> =>
  valueType('URL', `a URL that starts with ${schemes.map((scheme) => `${scheme}://`).join(' or ')}`, (value) => {
    const scheme = schemes.find((it) => value.toLowerCase().startsWith(`${it}://`));
    return scheme && URL.parse(value)?.hostname ? scheme + value.slice(scheme.length) : undefined;
  });

export const header: ValueType<[name: string, value: string]> = valueType(
  "'NAME: VALUE'",
  'an HTTP header in ASCII, such as "Authorization: Bearer abc"',
  (line) => {
    const [, name, value] = /^([\w!#$%&'*+.^`|~-]+) *:([\t\x20-\x7e]*)$/.exec(line) ?? [];
    return name && value !== undefined ? [name.toLowerCase(), value.trim()] : undefined;
  },
);

export const fileContent: ValueType<Buffer> = valueType('FILE', 'the path of a file that can be read', (path) => {
  try {
    return readFileSync(path);
  } catch {
    return undefined;
  }
});
