import { messageOf } from '@evenkeel/logging';
import { Problem } from '@evenkeel/service';

/** Turns a failure of the store into the answer that a caller can act on. */
export function unavailable(error: unknown): never {
  if (error instanceof Problem) throw error;
  throw new Problem(503, `The store is unavailable: ${messageOf(error)}`, { 'retry-after': '1' });
}
