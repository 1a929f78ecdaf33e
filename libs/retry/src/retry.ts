export interface Backoff {
  firstMs: number;
  maxMs: number;
}

export interface RetryPolicy extends Backoff {
  maxAttempts: number;
}

export type Verdict = { kind: 'wait'; delayMs: number } | { kind: 'give-up' };

const JITTER = 0.25;

/**
 * The wait after `failures` failures in a row (1 or more). It doubles from `firstMs` and is never shorter, even when
 * `maxMs` is. Jitter keeps those who failed together from coming back together.
 */
export function backoffMs({ firstMs, maxMs }: Backoff, failures: number, random: () => number): number {
  const doubledMs = Math.min(firstMs * 2 ** Math.min(failures - 1, 64), maxMs / (1 + JITTER));
  return Math.max(firstMs, Math.round(doubledMs * (1 + JITTER * random())));
}

/** `attempts` includes the one that has just failed. */
export function afterFailure(policy: RetryPolicy, attempts: number, random: () => number): Verdict {
  if (attempts >= policy.maxAttempts) return { kind: 'give-up' };
  return { kind: 'wait', delayMs: backoffMs(policy, attempts, random) };
}
