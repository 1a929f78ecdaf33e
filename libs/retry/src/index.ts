export { afterFailure, backoffMs, type Backoff, type RetryPolicy, type Verdict } from './retry';
