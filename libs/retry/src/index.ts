export { afterFailure, backoffMs, type Backoff, type RetryPolicy, type Verdict } from './retry';
export { httpDateMs, retryAfterMs } from './retry-after';
