import { randomFillSync } from 'node:crypto';

/** The header frame of the batched protocol, which shares its socket with Majordomo's `MDPC01` and `MDPW01`. */
export const BATCHED = 'EKT01';

/** The most that the frames of one request or reply may hold together. */
export const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;
export const MAX_PREFETCH = 4096;

/** Small enough that the peers work on different batches at once, and not in turn on one. */
const MAX_BATCH_RECORDS = 256;
const MAX_BATCH_BYTES = 1024 * 1024;
const LENGTH_BYTES = 4;
const MAX_WORDS = 4;

/** Each command's frame holds any number of records, each of these fields. */
export const RECORDS = {
  SUBMIT: ['id', 'service', 'mode', 'body'],
  STORED: ['id', 'status', 'detail'],
  WATCH: ['id'],
  RESULT: ['id', 'status', 'body'],
  CLOSE: ['id'],
  READY: ['service', 'prefetch'],
  WORK: ['token', 'id', 'attempt', 'leaseMs', 'body'],
  DONE: ['token', 'body'],
  FAIL: ['token', 'reason'],
  EXTEND: ['token'],
} as const;

export type Command = keyof typeof RECORDS;
export type Field = string | Uint8Array;

/** Most fields are a few ASCII characters, and calling into Node to encode those costs more than copying them. */
function write(text: string, into: Buffer, at: number): number {
  if (text.length > 64) return into.write(text, at);
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code > 0x7f) return into.write(text, at);
    into[at + index] = code;
  }
  return text.length;
}

/** Joins fields into one frame: each is its length, in four bytes with the highest first, and then its bytes. */
export function pack(fields: readonly Field[]): Buffer {
  let size = 0;
  for (const field of fields) {
    // Room for the longest that a short text can be.
    const isShortText = typeof field === 'string' && field.length <= 64;
    size +=
      LENGTH_BYTES +
      (isShortText ? 3 * field.length : typeof field === 'string' ? Buffer.byteLength(field) : field.length);
  }
  const packed = Buffer.allocUnsafe(size);
  let at = 0;
  for (const field of fields) {
    let { length } = field;
    if (typeof field === 'string') length = write(field, packed, at + LENGTH_BYTES);
    else packed.set(field, at + LENGTH_BYTES);
    at = packed.writeUInt32BE(length, at) + length;
  }
  return at === size ? packed : packed.subarray(0, at);
}

/** Reads the fields of a packed frame in turn. One that is cut short yields as much as there is. */
export class Fields {
  private at = 0;
  private readonly words: string[] = [];

  constructor(private readonly packed: Buffer) {}

  get more(): boolean {
    return this.at + LENGTH_BYTES <= this.packed.length;
  }

  text(): string {
    return this.packed.toString('utf8', this.advance(), this.at);
  }

  /** Text that is mostly the same from record to record. Comparing a few bytes costs less than decoding them. */
  word(): string {
    const { packed, words } = this;
    const start = this.advance();
    for (const word of words) {
      let same = 0;
      while (same < word.length && packed[start + same] === word.charCodeAt(same)) same++;
      if (same === word.length && start + same === this.at) return word;
    }
    const word = packed.toString('utf8', start, this.at);
    if (words.length < MAX_WORDS && /^[ -~]*$/.test(word)) words.push(word);
    return word;
  }

  /** A view, not a copy. */
  bytes(): Buffer {
    return this.packed.subarray(this.advance(), this.at);
  }

  private advance(): number {
    const start = this.at + LENGTH_BYTES;
    this.at = start + this.packed.readUInt32BE(this.at);
    return start;
  }
}

/** `undefined` when the bytes are not a packed frame. */
export function countFields(packed: Buffer): number | undefined {
  let [at, count] = [0, 0];
  for (; at + LENGTH_BYTES <= packed.length; count++) at += LENGTH_BYTES + packed.readUInt32BE(at);
  return at === packed.length ? count : undefined;
}

export function unpack(packed: Buffer): Buffer[] {
  const frames: Buffer[] = [];
  for (const fields = new Fields(packed); fields.more;) frames.push(fields.bytes());
  return frames;
}

/** `undefined` unless the command is known and the frame holds whole records of it. */
export function readRecords(command: string, packed: Buffer): Fields | undefined {
  if (!Object.hasOwn(RECORDS, command)) return undefined;
  const count = countFields(packed) ?? NaN;
  return count % RECORDS[command as Command].length === 0 ? new Fields(packed) : undefined;
}

/** Why a packed request or reply cannot be taken, if it cannot. */
export function whyBadBody(packed: Buffer): string | undefined {
  const count = countFields(packed);
  if (count === undefined) return 'the body is not a list of frames';
  if (count > 1000) return 'the message has over 1,000 frames';
  return packed.length - count * LENGTH_BYTES > MAX_MESSAGE_BYTES ? 'the message is over 16 MiB' : undefined;
}

export const SERVICE_RULE = 'a service name is 1 to 255 characters of text, and does not start with mmi. or titanic.';
export const isServiceName = (name: string): boolean => /^(?!mmi\.|titanic\.)[^\p{Cc}\p{Cs}\uFFFD]{1,255}$/u.test(name);

export const ID_RULE = 'an id is 1 to 128 ASCII characters with no spaces';

/** An id as it is stored, or `undefined` if it is none. Peers write ids of 32 hex digits in either case. */
export function canonicalId(id: string): string | undefined {
  if (/^[\da-f]{32}$/.test(id)) return id;
  if (/^[\da-f]{32}$/i.test(id)) return id.toLowerCase();
  return /^[\x21-\x7e]{1,128}$/.test(id) ? id : undefined;
}

const ID_BYTES = 16;
const TIME_BYTES = 6;
const randomPool = Buffer.alloc(256 * ID_BYTES);
let poolAt = randomPool.length;

/** 32 hex digits: the time, so that new ids lie together in an index, and then 80 random bits. */
export function newId(): string {
  if (poolAt === randomPool.length) {
    randomFillSync(randomPool);
    poolAt = 0;
  }
  randomPool.writeUIntBE(Date.now(), poolAt, TIME_BYTES);
  return randomPool.toString('hex', poolAt, (poolAt += ID_BYTES));
}

/** Gathers the records for one peer, in order, and sends runs of one command as one message. */
export class Outbox {
  private command: Command | undefined;
  private fields: Field[] = [];
  private size = 0;

  constructor(
    private readonly send: (frames: Field[]) => void,
    private readonly later: (flush: () => void) => void,
  ) {}

  add(command: Command, ...record: Field[]): void {
    if (command !== this.command) {
      this.flush();
      this.command = command;
      this.later(() => this.flush());
    }
    for (const field of record) {
      this.fields.push(field);
      this.size += field.length;
    }
    if (this.size > MAX_BATCH_BYTES || this.fields.length >= MAX_BATCH_RECORDS * record.length) this.flush();
  }

  flush(): void {
    const { command, fields } = this;
    if (!command) return;
    [this.command, this.fields, this.size] = [undefined, [], 0];
    this.send(['', BATCHED, command, pack(fields)]);
  }
}
