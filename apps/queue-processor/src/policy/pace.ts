import { duration, valueType } from '@evenkeel/config';
import { TUNING } from '../store/store';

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

/** The earliest slot that the last of some messages can count as, so that going out late does not crowd the next ones. */
export const slotOfSent = (sentAt: number, messages: number, intervalMs: number): number =>
  sentAt - TUNING.catchUpMs + (messages - 1) * intervalMs;

/**
 * The slot that a delivery made `now` counts as, given the one before. Slots are counted from each other, so that late
 * timers do not slow the pace. None lies before its message could go (`readyAt`), so idle time earns no burst.
 */
export function nextSlot(previous: number, intervalMs: number, readyAt: number, now: number): number {
  const slot = previous + intervalMs;
  if (now - slot > TUNING.outageMs) return now;
  return Math.max(slot, now - TUNING.catchUpMs, Math.min(readyAt, now));
}
