import { z } from 'zod';

export const MAX_MESSAGE_BYTES = 1024 * 1024;
export const MAX_BATCH = 1000;
/** Of a request. JSON can spell a byte with six, so this leaves room for the largest message. */
export const MAX_BODY_BYTES = 16 * 1024 * 1024;
export const MAX_CONCURRENCY = 1000;
export const MAX_NAME_BYTES = 256;

/** A queue's name or an idempotency key. JSON can hold half a surrogate pair, which has no bytes to be stored as. */
export const shortText = z
  .string()
  .refine((text) => text.length * 3 <= MAX_NAME_BYTES || Buffer.byteLength(text) <= MAX_NAME_BYTES, {
    error: `expected at most ${MAX_NAME_BYTES} bytes`,
  })
  .refine((text) => text.isWellFormed(), { error: 'expected well-formed Unicode' });

export const queueName = shortText.min(1, 'expected the name of a queue');
