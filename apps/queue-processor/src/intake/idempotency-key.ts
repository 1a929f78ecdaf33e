import { Problem } from '@evenkeel/service';
import { isUtf8 } from 'node:buffer';
import type { IncomingHttpHeaders } from 'node:http';
import { MAX_NAME_BYTES } from '../policy/limits';

/** Node reads a header as Latin-1. A key in UTF-8 must equal the same key in a JSON batch. */
export function idempotencyKeyOf(headers: IncomingHttpHeaders): string | undefined {
  const key = headers['idempotency-key'] as string | undefined;
  if (!key) return undefined;
  const bytes = Buffer.from(key, 'latin1');
  if (bytes.length > MAX_NAME_BYTES)
    throw new Problem(400, `Idempotency-Key: expected at most ${MAX_NAME_BYTES} bytes`);
  return isUtf8(bytes) ? bytes.toString() : key;
}
