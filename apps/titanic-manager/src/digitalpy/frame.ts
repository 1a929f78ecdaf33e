import { isUtf8 } from 'node:buffer';
import { hash } from 'node:crypto';

const TILDE = 0x7e;
const MAX_HEADER_BYTES = 1024;

/** What precedes the body in `flow~decorator~source~context~action~id~BODY`. The body is a pickle, and is never read. */
export interface Header {
  flow: string;
  action: string;
  /** All five fields before the id. */
  topic: string;
  id: string | null;
}

export const FRAME_RULE = 'expected flow~decorator~source~context~action~id~BODY, with up to 1 KiB of text before BODY';

export function parseHeader(frame: Buffer): Header | undefined {
  let end = 0;
  for (let tildes = 0; tildes < 6; end++) {
    const byte = frame[end];
    if (!byte || end === MAX_HEADER_BYTES) return undefined;
    if (byte === TILDE) tildes++;
  }
  const text = frame.toString('utf8', 0, end - 1);
  if (text.includes('\uFFFD') && !isUtf8(frame.subarray(0, end))) return undefined;
  const idAt = text.lastIndexOf('~') + 1;
  const topic = text.slice(0, idAt - 1);
  return {
    flow: topic.slice(0, topic.indexOf('~')),
    action: topic.slice(topic.lastIndexOf('~') + 1),
    topic,
    id: text.slice(idAt) || null,
  };
}

/** Tells the steps of one id apart. It is never 0, which marks a request. */
export const digestOf = (frame: Buffer): number => 1 + parseInt(hash('sha256', frame).slice(0, 13), 16);

/** Most prefixes differ within a few bytes, long before a call into Node would have returned. */
export function startsWith(frame: Buffer, prefix: Buffer): boolean {
  for (let at = 0; at < prefix.length; at++) if (frame[at] !== prefix[at]) return false;
  return true;
}
