export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

export interface Rules {
  expirationMs: number;
  refreshMs: number;
  waitMs: number;
  dailyQuota: number;
}

export const refreshesPerDay = ({ refreshMs }: Rules): number => Math.ceil(DAY_MS / refreshMs);

/** A stored instant that is further ahead than this shows that the store's clock was set back. */
export const isFuture = (atMs: number, nowMs: number): boolean => atMs > nowMs + 10_000;
