import { backoffMs } from '@evenkeel/retry';
import { FAILURES, type Call, type Failure } from './call';
import { isFuture, MINUTE_MS, type Rules } from './rules';

const FIRST_BACKOFF_MS = { passing: 1000, lasting: MINUTE_MS };
const MAX_BACKOFF_MS = 4 * MINUTE_MS;

/** When the upstream was last called, and how that went. Every instant is by the store's clock. */
export interface Schedule {
  calledAtMs: number;
  /** That call has not reported back. */
  calling: boolean;
  /** When the last good call began. */
  freshAtMs: number;
  readAtMs: number;
  /** Calls since the last good one. */
  failures: number;
  retryAtMs: number;
  lastError?: Failure & { atMs: number };
}

export const NEVER_CALLED: Schedule = {
  calledAtMs: 0,
  calling: false,
  freshAtMs: 0,
  readAtMs: 0,
  failures: 0,
  retryAtMs: 0,
};

function backoffAfter(kind: Failure['kind'], failures: number, { refreshMs }: Rules, random: () => number): number {
  const nature = FAILURES[kind];
  const maxMs = nature === 'passing' ? Math.min(refreshMs, MAX_BACKOFF_MS) : MAX_BACKOFF_MS;
  return backoffMs({ firstMs: FIRST_BACKOFF_MS[nature], maxMs }, failures, random);
}

/** A call stands as a timeout until it reports back. That keeps other instances out, and backs off a crash loop. */
export function beginCall(schedule: Schedule, nowMs: number, rules: Rules, random: () => number): Schedule {
  const failures = schedule.failures + 1;
  const retryAtMs = nowMs + rules.waitMs + backoffAfter('timeout', failures, rules, random);
  return { ...schedule, calledAtMs: nowMs, calling: true, failures, retryAtMs };
}

export function endCall(begun: Schedule, call: Call, rules: Rules, random: () => number): Schedule {
  if (!call.failure) return { ...begun, calling: false, freshAtMs: call.atMs, failures: 0 };
  const atMs = call.atMs + call.durationMs;
  const askedMs = Math.min(call.failure.retryAfterMs ?? 0, Math.max(rules.refreshMs, MAX_BACKOFF_MS));
  const retryAtMs = atMs + Math.max(askedMs, backoffAfter(call.failure.kind, begun.failures, rules, random));
  return { ...begun, calling: false, retryAtMs, lastError: { ...call.failure, atMs } };
}

/** Notes the first read after a call and few others, since each change is a write to the store. */
export function noteRead(schedule: Schedule, atMs: number, { refreshMs }: Rules): Schedule {
  const nextNotedMs = schedule.readAtMs > schedule.calledAtMs ? schedule.readAtMs + refreshMs / 2 : schedule.readAtMs;
  return atMs > nextNotedMs ? { ...schedule, readAtMs: atMs } : schedule;
}

/** All that either copy knows of. Where they tie, `stored` stands. */
export function merge(stored: Schedule, known: Schedule, nowMs: number): Schedule {
  const sane = (it: Schedule): Schedule => (isFuture(Math.max(it.calledAtMs, it.readAtMs), nowMs) ? NEVER_CALLED : it);
  const [one, other] = [sane(stored), sane(known)];
  const otherIsLater = other.calledAtMs === one.calledAtMs ? one.calling : other.calledAtMs > one.calledAtMs;
  return {
    ...(otherIsLater ? other : one),
    freshAtMs: Math.max(one.freshAtMs, other.freshAtMs),
    readAtMs: Math.max(one.readAtMs, other.readAtMs),
  };
}

/** Somebody has asked since the last good call, and not so long ago that retries would serve nobody. */
export const isWanted = ({ readAtMs, freshAtMs }: Schedule, nowMs: number, { refreshMs }: Rules): boolean =>
  readAtMs > freshAtMs && nowMs - readAtMs <= 2 * refreshMs;

export const isUnderWay = ({ calling, calledAtMs }: Schedule, nowMs: number, { waitMs }: Rules): boolean =>
  calling && nowMs < calledAtMs + waitMs;

/** Rates that were old when they came are refreshed early, before they expire. */
export function dueAtMs(schedule: Schedule, expiresAtMs: number, { refreshMs, waitMs }: Rules): number {
  const { calledAtMs, failures, retryAtMs } = schedule;
  if (failures > 0) return retryAtMs;
  return Math.min(calledAtMs + refreshMs, Math.max(calledAtMs + refreshMs / 4, expiresAtMs - waitMs));
}
