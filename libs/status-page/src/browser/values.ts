import type { Format } from '../dashboard';

export const valueAt = (source: unknown, path: string): unknown =>
  path.split('.').reduce((it, key) => (it as Record<string, unknown> | undefined)?.[key], source);

export const textOf = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));

export const fill = (template: string, row: unknown, escape: (text: string) => string = encodeURIComponent): string =>
  template.replace(/\{([\w.]+)\}/g, (_field, path: string) => escape(textOf(valueAt(row, path) ?? '')));

const rounded = (value: number): string =>
  value.toLocaleString(undefined, value < 100 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 });

type Units = Record<string, number>;
const DURATIONS: Units = { ms: 1, s: 1000, min: 60_000, h: 3_600_000, d: 86_400_000 };
const SIZES: Units = { B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };

function inUnits(value: number, units: Units): string {
  const entries = Object.entries(units);
  const [unit, size] = entries.findLast(([, it]) => value >= it) ?? entries[0]!;
  return `${rounded(value / size)} ${unit}`;
}

function timeOf(date: Date): string {
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, { dateStyle: isToday ? undefined : 'medium', timeStyle: 'medium' });
}

const FORMATS: Record<Format, (value: unknown) => string> = {
  text: textOf,
  badge: textOf,
  count: (value) => Number(value).toLocaleString(),
  rate: (value) => `${rounded(Number(value))}/s`,
  duration: (value) => inUnits(Number(value), DURATIONS),
  bytes: (value) => inUnits(Number(value), SIZES),
  time: (value) => timeOf(new Date(value as string)),
};

export const formatted = (value: unknown, format: Format = 'text'): string =>
  value === undefined || value === null ? '–' : FORMATS[format](value);
