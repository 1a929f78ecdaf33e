import { DAY_MS, HOUR_MS, MINUTE_MS, refreshesPerDay, type Rules } from './rules';

const MAX_RESERVE = 15;

/** Oldest first. The calls of one minute share an entry, dated by the last, so a day has at most 1,440. */
export type Spent = readonly (readonly [atMs: number, calls: number])[];

/** Calls that one instance may make while it cannot reach the store. */
export interface Reserve {
  calls: number;
  /** Its holder draws on it no later than this. */
  untilMs: number;
  /** How many calls its holder has ever reported, so that a report sent twice counts once. */
  reported: number;
}

/** Every instant in it is in steady time. */
export interface Budget {
  spent: Spent;
  /** By instance. */
  reserves: Readonly<Record<string, Reserve>>;
}

const minuteOf = (atMs: number): number => atMs - (atMs % MINUTE_MS);

function combine(one: Spent, other: Spent, nowMs: number, count: (a: number, b: number) => number): Spent {
  const combined: Spent[number][] = [];
  for (const entry of one.concat(other).sort((a, b) => a[0] - b[0])) {
    if (entry[0] + DAY_MS <= nowMs) continue;
    const last = combined.at(-1);
    if (!last || minuteOf(last[0]) !== minuteOf(entry[0])) combined.push(entry);
    else combined[combined.length - 1] = [entry[0], count(last[1], entry[1])];
  }
  return combined;
}

/** A call counts from its deadline, the latest that the upstream can have seen it. */
export function spend(spent: Spent, startsMs: number[], nowMs: number, { waitMs }: Rules): Spent {
  const calls = startsMs.map((atMs) => [atMs + waitMs, 1] as const);
  return calls.length > 0 ? combine(spent, calls, nowMs, (a, b) => a + b) : spent;
}

/** All that either copy knows of. This is how instances restore what a store has lost. */
export const union = (one: Spent, other: Spent, nowMs: number): Spent => combine(one, other, nowMs, Math.max);

export const lastCallAtMs = (spent: Spent, { waitMs }: Rules): number => (spent.at(-1)?.[0] ?? 0) - waitMs;

export const usedCalls = ({ spent }: Budget, nowMs: number): number =>
  spent.reduce((sum, [atMs, calls]) => (atMs + DAY_MS > nowMs ? sum + calls : sum), 0);

export const reservedCalls = ({ reserves }: Budget): number =>
  Object.values(reserves).reduce((sum, { calls }) => sum + calls, 0);

/**
 * The first instant at which `wanted` more calls fit, along with one every `thenEveryMs` after them. Each entry begins
 * a window of 24 hours: what is left of that window's quota must last until it ends.
 */
function roomAtMs(budget: Budget, quota: number, wanted: number, thenEveryMs: number): number {
  let left = quota - reservedCalls(budget) - wanted;
  if (left < 0) return Infinity;
  let earliestMs = 0;
  for (let index = budget.spent.length - 1; index >= 0; index--) {
    const entry = budget.spent[index]!;
    left -= entry[1];
    const atMs = entry[0] + DAY_MS - (left < 0 ? 0 : (left + 1) * thenEveryMs);
    if (atMs > earliestMs) earliestMs = atMs;
  }
  return earliestMs;
}

/** A regular refresh needs only room for itself. A call that comes sooner must leave room for all the regular ones. */
export function affordableAtMs(budget: Budget, calledAtMs: number, { dailyQuota, refreshMs }: Rules): number {
  const regularMs = Math.max(calledAtMs + refreshMs, roomAtMs(budget, dailyQuota, 1, DAY_MS * 2));
  return Math.min(regularMs, roomAtMs(budget, dailyQuota, 1, refreshMs));
}

/** The holder of a reserve that was not given back may have spent it, so it counts until those calls would not. */
export const liveReserves = ({ reserves }: Budget, nowMs: number): Record<string, Reserve> =>
  Object.fromEntries(Object.entries(reserves).filter(([, { untilMs }]) => untilMs + DAY_MS > nowMs));

/**
 * Tops a reserve up to an hour's refreshes; `others` is the budget without it. Reserves get at most half of what
 * regular refreshes leave over, so that those of crashed instances cannot crowd out retries.
 */
export function renew(reserve: Reserve, others: Budget, nowMs: number, rules: Rules): Reserve {
  const { dailyQuota, refreshMs } = rules;
  const held = reserve.untilMs > nowMs ? reserve.calls : 0;
  const share = Math.floor((dailyQuota - refreshesPerDay(rules)) / 2) - reservedCalls(others);
  const full = Math.min(MAX_RESERVE, Math.ceil(HOUR_MS / refreshMs), share);
  const calls = full > held && roomAtMs(others, dailyQuota, full + 1, refreshMs) <= nowMs ? full : held;
  const untilMs = reserve.untilMs > nowMs + DAY_MS - HOUR_MS ? reserve.untilMs : nowMs + DAY_MS;
  return { ...reserve, calls, untilMs };
}
