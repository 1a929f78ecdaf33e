import { afterFailure, backoffMs } from '@evenkeel/retry';
import type { Settings } from '../settings';
import type { Message } from '../store/record';
import type { Failure } from '../store/store';

const MAX_HOLDS = 1000;
const MAX_REASON_LENGTH = 500;

/** Why a delivery did not succeed. */
export interface Setback {
  /**
   * - `failed` costs an attempt.
   * - `throttled` and `misconfigured` are no fault of the message, so they hold its queue and cost nothing.
   * - `rejected` would end the same way again.
   */
  kind: 'failed' | 'throttled' | 'misconfigured' | 'rejected';
  reason: string;
  status?: number;
  retryAfterMs?: number;
}

export type RetrySettings = Pick<
  Settings,
  'retryDelayMs' | 'maxRetryDelayMs' | 'maxRetryAfterMs' | 'maxAttempts' | 'onExhausted'
>;

/** Of an answer that is no 2xx. */
export function kindOfAnswer(status: number, hasRetryAfter: boolean): Setback['kind'] {
  if (status === 429 || (status === 503 && hasRetryAfter)) return 'throttled';
  if ([401, 403, 404].includes(status) || (status >= 300 && status < 400)) return 'misconfigured';
  return status >= 500 || status === 408 ? 'failed' : 'rejected';
}

export function failureOf(
  { kind, reason: wholeReason, status, retryAfterMs: askedMs = 0 }: Setback,
  { attempts, holds }: Pick<Message, 'attempts' | 'holds'>,
  settings: RetrySettings,
  random: () => number,
): Failure {
  const policy = { firstMs: settings.retryDelayMs, maxMs: settings.maxRetryDelayMs, maxAttempts: settings.maxAttempts };
  // Through bytes, since Redis reads no half of a surrogate pair.
  const cause = { status, reason: Buffer.from(wholeReason.slice(0, MAX_REASON_LENGTH)).toString() };

  if (kind === 'throttled' || kind === 'misconfigured') {
    const delayMs = askedMs > 0 ? Math.min(askedMs, settings.maxRetryAfterMs) : backoffMs(policy, holds + 1, random);
    return { then: 'retry', delayMs, attempts, holds: Math.min(holds + 1, MAX_HOLDS), ...cause };
  }
  const verdict = afterFailure(policy, attempts + 1, random);
  if (kind === 'failed' && verdict.kind === 'wait') {
    return { then: 'retry', delayMs: verdict.delayMs, attempts: attempts + 1, holds: 0, ...cause };
  }
  // Whoever resumes the queue gives its message a full set of attempts.
  if (kind === 'failed' && settings.onExhausted === 'pause') {
    return { then: 'pause', delayMs: 0, attempts: 0, holds: 0, ...cause };
  }
  return { then: 'dead-letter', delayMs: 0, attempts: attempts + 1, holds: 0, ...cause };
}
