const [QUOTE, BACKSLASH, COMMA, COLON, MINUS, PLUS, DOT, ZERO] = [0x22, 0x5c, 0x2c, 0x3a, 0x2d, 0x2b, 0x2e, 0x30];
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = [0x7b, 0x7d, 0x5b, 0x5d];
const [TRUE, FALSE, NULL] = [Buffer.from('true'), Buffer.from('false'), Buffer.from('null')];
const [LOWER_CASE, LETTER_E, LETTER_U] = [0x20, 0x65, 0x75];
const tableOf = (letters: string): boolean[] =>
  Array.from({ length: 128 }, (_, code) => letters.includes(String.fromCharCode(code)));
const [IS_ESCAPE, IS_HEX] = [tableOf('"\\/bfnrt'), tableOf('0123456789abcdefABCDEF')];
const MAX_DEPTH = 1000;
/** Returned in place of an offset. No byte lies there, so the next step fails too. */
const BAD = 2 ** 30 - 1;

/** A place in a JSON document. After a scan, its value is the bytes from `start` to `end`, unless `start` is -1. */
export class Field {
  start = -1;
  end = -1;
  readonly children: Field[] = [];
  readonly nameBytes: Buffer;
  /** Its name as an array index, or -1. */
  readonly index: number;

  constructor(readonly name: string) {
    this.nameBytes = Buffer.from(name);
    this.index = /^\d+$/.test(name) ? Number(name) : -1;
  }

  /** Asks for the field at a path below this one. */
  at([name, ...rest]: readonly string[]): Field {
    if (name === undefined) return this;
    if (!this.children.some((it) => it.name === name)) this.children.push(new Field(name));
    return this.children.find((it) => it.name === name)!.at(rest);
  }

  clear(): void {
    this.start = -1;
    for (const child of this.children) child.clear();
  }
}

/**
 * Finds the fields below `root`, and says whether the bytes are JSON. It accepts what `JSON.parse` does, but builds
 * nothing, which makes it quick, and rounds no number. Nesting past 1,000 levels is refused.
 */
export function scan(bytes: Buffer, root: Field): boolean {
  root.clear();
  const afterByteOrderMark = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? 3 : 0;
  return space(bytes, value(bytes, space(bytes, afterByteOrderMark), root, 0)) === bytes.length;
}

// Each of these takes the offset where its part begins, and returns the one after it.

const peek = (bytes: Buffer, at: number): number => (at < bytes.length ? bytes[at]! : -1);
const isDigit = (byte: number): boolean => byte >= ZERO && byte <= ZERO + 9;

function space(bytes: Buffer, at: number): number {
  for (; at < bytes.length; at++) {
    const byte = bytes[at]!;
    if (byte > 0x20 || (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09)) break;
  }
  return at;
}

function value(bytes: Buffer, at: number, field: Field | undefined, depth: number): number {
  const byte = peek(bytes, at);
  // Of two fields with one name, the last counts.
  if (field && field.start >= 0) field.clear();
  if (field) field.start = at;
  let end;
  if (byte === QUOTE) end = string(bytes, at);
  else if (byte === MINUS || isDigit(byte)) end = number(bytes, at);
  else if (depth > MAX_DEPTH) end = BAD;
  else if (byte === OPEN_OBJECT) end = object(bytes, at, field, depth);
  else if (byte === OPEN_ARRAY) end = array(bytes, at, field, depth);
  else end = word(bytes, at, byte === TRUE[0] ? TRUE : byte === FALSE[0] ? FALSE : NULL);
  if (field) field.end = end;
  return end;
}

function object(bytes: Buffer, at: number, field: Field | undefined, depth: number): number {
  at = space(bytes, at + 1);
  if (peek(bytes, at) === CLOSE_OBJECT) return at + 1;
  while (peek(bytes, at) === QUOTE) {
    const nameEnd = string(bytes, at);
    const colon = space(bytes, nameEnd);
    if (peek(bytes, colon) !== COLON) break;
    const child = field && childNamed(field, bytes, at, nameEnd);
    at = space(bytes, value(bytes, space(bytes, colon + 1), child, depth + 1));
    if (peek(bytes, at) !== COMMA) return peek(bytes, at) === CLOSE_OBJECT ? at + 1 : BAD;
    at = space(bytes, at + 1);
  }
  return BAD;
}

function array(bytes: Buffer, at: number, field: Field | undefined, depth: number): number {
  at = space(bytes, at + 1);
  if (peek(bytes, at) === CLOSE_ARRAY) return at + 1;
  for (let index = 0; ; index++) {
    at = space(bytes, value(bytes, at, field && childAt(field, index), depth + 1));
    if (peek(bytes, at) !== COMMA) return peek(bytes, at) === CLOSE_ARRAY ? at + 1 : BAD;
    at = space(bytes, at + 1);
  }
}

/** Of the last string, so that a name is decoded only if it must be. */
let hadEscape = false;

function string(bytes: Buffer, at: number): number {
  hadEscape = false;
  for (at++; at < bytes.length; at++) {
    const byte = bytes[at]!;
    if (byte === QUOTE) return at + 1;
    if (byte < 0x20) break;
    if (byte !== BACKSLASH) continue;
    hadEscape = true;
    if (peek(bytes, ++at) === LETTER_U) {
      for (const last = at + 4; at < last;) if (!IS_HEX[peek(bytes, ++at)]) return BAD;
    } else if (!IS_ESCAPE[peek(bytes, at)]) break;
  }
  return BAD;
}

function digits(bytes: Buffer, start: number): number {
  let at = start;
  while (isDigit(peek(bytes, at))) at++;
  return at > start ? at : BAD;
}

function number(bytes: Buffer, at: number): number {
  if (bytes[at] === MINUS) at++;
  at = peek(bytes, at) === ZERO ? at + 1 : digits(bytes, at);
  if (peek(bytes, at) === DOT) at = digits(bytes, at + 1);
  if ((peek(bytes, at) | LOWER_CASE) !== LETTER_E) return at;
  const sign = peek(bytes, at + 1);
  return digits(bytes, sign === PLUS || sign === MINUS ? at + 2 : at + 1);
}

function word(bytes: Buffer, at: number, letters: Buffer): number {
  for (let index = 0; index < letters.length; index++) if (peek(bytes, at++) !== letters[index]) return BAD;
  return at;
}

const childAt = ({ children }: Field, index: number): Field | undefined =>
  children[index]?.index === index ? children[index] : children.find((it) => it.index === index);

function childNamed({ children }: Field, bytes: Buffer, start: number, end: number): Field | undefined {
  const name = hadEscape ? (JSON.parse(bytes.toString('utf8', start, end)) as string) : undefined;
  for (const child of children) {
    if (name === undefined ? word(bytes, start + 1, child.nameBytes) === end - 1 : child.name === name) return child;
  }
  return undefined;
}

/** Whether the field is there, and not null. */
export const isSet = (bytes: Buffer, { start }: Field): boolean => start >= 0 && bytes[start] !== NULL[0];

/** A string's content, or any other value as it is written. */
export function textOf(bytes: Buffer, { start, end }: Field): string {
  if (bytes[start] !== QUOTE) return bytes.toString('utf8', start, end);
  const text = bytes.toString('utf8', start + 1, end - 1);
  return text.includes('\\') ? (JSON.parse(`"${text}"`) as string) : text;
}

/** The value if it is up to 15 digits, which a double holds exactly, and otherwise -1. */
export function smallIntegerOf(bytes: Buffer, { start, end }: Field): number {
  let total = 0;
  for (let at = start; at < end; at++) {
    if (!isDigit(bytes[at]!) || at - start >= 15) return -1;
    total = 10 * total + bytes[at]! - ZERO;
  }
  return total;
}
