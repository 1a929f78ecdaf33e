import { isUtf8 } from 'node:buffer';

export const PLAIN_TEXT = 'text/plain; charset=utf-8';

export interface NewMessage {
  queue: string;
  id: string;
  /** ASCII, up to 255 bytes. */
  contentType: string;
  body: Buffer | string;
  bytes: number;
  idempotencyKey?: string;
}

export interface Message {
  id: string;
  contentType: string;
  body: Buffer;
  /** Its place in the order of arrival across all queues. */
  order: number;
  arrivedAt: number;
  /** Failed deliveries that count towards giving up, and those in a row that did not. */
  attempts: number;
  holds: number;
}

// Both stores keep a message as one record, which redis/prelude.lua reads too. Big-endian:
// size u32, order f64, arrivedAt f64, attempts u16, holds u16, id and content type after a u8 length each, body.
const [ORDER, ARRIVED_AT, ATTEMPTS, HOLDS, ID] = [4, 12, 20, 22, 24];

const storedType = ({ contentType }: NewMessage): string => (contentType === PLAIN_TEXT ? '' : contentType);

const recordSize = (message: NewMessage): number =>
  ID + 2 + message.id.length + storedType(message).length + message.bytes;

/** The records back to back, for the store to stamp. */
export function encode(messages: NewMessage[]): Buffer {
  const records = Buffer.alloc(messages.reduce((sum, message) => sum + recordSize(message), 0));
  let at = 0;
  for (const message of messages) {
    const { id, body } = message;
    const type = storedType(message);
    records.writeUInt32BE(recordSize(message), at);
    at += ID;
    records[at++] = id.length;
    at += records.write(id, at, 'latin1');
    records[at++] = type.length;
    if (type) at += records.write(type, at, 'latin1');
    at += typeof body === 'string' ? records.write(body, at) : body.copy(records, at);
  }
  return records;
}

export function split(records: Buffer): Buffer[] {
  const parts: Buffer[] = [];
  for (let at = 0; at < records.length;) parts.push(records.subarray(at, (at += records.readUInt32BE(at))));
  return parts;
}

/** Marks the arrival of the record that starts `at`, with no failures yet. Returns where the next one starts. */
export function stamp(records: Buffer, at: number, order: number, arrivedAt: number): number {
  records.writeDoubleBE(order, at + ORDER);
  records.writeDoubleBE(arrivedAt, at + ARRIVED_AT);
  records.writeUInt32BE(0, at + ATTEMPTS);
  return at + records.readUInt32BE(at);
}

export function setCounts(record: Buffer, { attempts, holds }: Pick<Message, 'attempts' | 'holds'>): void {
  record.writeUInt16BE(attempts, ATTEMPTS);
  record.writeUInt16BE(holds, HOLDS);
}

export const orderOf = (record: Buffer): number => record.readDoubleBE(ORDER);

export function decode(record: Buffer): Message {
  const typeAt = ID + 1 + record[ID]!;
  const bodyAt = typeAt + 1 + record[typeAt]!;
  return {
    id: record.toString('latin1', ID + 1, typeAt),
    contentType: record[typeAt] ? record.toString('latin1', typeAt + 1, bodyAt) : PLAIN_TEXT,
    body: record.subarray(bodyAt),
    order: orderOf(record),
    arrivedAt: record.readDoubleBE(ARRIVED_AT),
    attempts: record.readUInt16BE(ATTEMPTS),
    holds: record.readUInt16BE(HOLDS),
  };
}

export interface MessageJson {
  id: string;
  message: string;
  encoding?: 'base64';
  contentType: string;
  attempts: number;
}

/** Lossless: a body that is not text is base64, and marked so. */
export function toJson({ id, body, contentType, attempts }: Message): MessageJson {
  const text = body.toString();
  if (!text.includes('\ufffd') || isUtf8(body)) return { id, message: text, contentType, attempts };
  return { id, message: body.toString('base64'), encoding: 'base64', contentType, attempts };
}
