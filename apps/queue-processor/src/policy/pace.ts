import { duration, valueType } from '@evenkeel/config';

const UNITS_MS = { s: 1000, min: 60_000, h: 3_600_000, d: 86_400_000 };
const MIN_INTERVAL_MS = 0.001;

/** Reads as the milliseconds between deliveries, which is 0 for `none`. */
export const pace = valueType('PACE', 'a pace such as 5/s, 100/min, 1/10s or none', (typed) => {
  if (typed.toLowerCase() === 'none') return 0;
  const [, count = '', period = ''] = /^(\d{1,3}(?:[,_]\d{3})+|\d*\.?\d+) *(?:\/|per ) *(.+)$/i.exec(typed) ?? [];
  const periodMs = duration.safeParse(/^[a-z]/i.test(period) ? `1${period}` : period).data ?? 0;
  const intervalMs = periodMs / Number(count.replace(/[,_]/g, ''));
  return intervalMs >= MIN_INTERVAL_MS && intervalMs <= 365 * UNITS_MS.d ? intervalMs : undefined;
});

/** In the smallest unit that gives a whole number. */
export function formatPace(intervalMs: number): string {
  if (intervalMs === 0) return 'none';
  const counts = Object.entries(UNITS_MS).map(([unit, ms]) => ({ unit, count: +(ms / intervalMs).toPrecision(10) }));
  const whole = counts.find(({ count }) => Number.isInteger(count));
  return whole ? `${whole.count}/${whole.unit}` : `1/${+(intervalMs / 1000).toPrecision(10)}s`;
}
