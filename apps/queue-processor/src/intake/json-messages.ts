import { Field, scan } from '@evenkeel/json';
import { Problem } from '@evenkeel/service';
import { MAX_MESSAGE_BYTES } from '../policy/limits';

/** A longer one is left to be refused for its size, since millions of escapes would overflow the pattern's stack. */
const MAX_SPACED_BYTES = 4 * MAX_MESSAGE_BYTES;
const STRING_OR_SPACE = /("[^"\\]*(?:\\.[^"\\]*)*")|\s+/g;

const batch = new Field('');
const messages: Field[] = [];

/** The `message` of each item as it is written, less its spacing. JSON.parse would round a 19-digit id. */
export function jsonMessagesOf(body: Buffer, count: number): string[] {
  while (messages.length < count) messages.push(batch.at([String(messages.length), 'message']));
  if (!scan(body, batch)) throw new Problem(400, 'The body is nested more than 1,000 levels deep.');
  return messages.slice(0, count).map(({ start, end }) => {
    const json = body.toString('utf8', start, end);
    return end - start <= MAX_SPACED_BYTES && /\s/.test(json) ? json.replace(STRING_OR_SPACE, '$1') : json;
  });
}
