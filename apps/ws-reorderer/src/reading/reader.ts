import { Field, isSet, scan, smallIntegerOf, textOf } from '@evenkeel/json';
import { isUtf8 } from 'node:buffer';
import { crc32 } from 'node:zlib';
import { NO_PREVIOUS, type Arrival, type Message } from '../sequencing/message';
import { parseSequence, plus, type Sequence } from '../sequencing/sequence';

const MAX_KEY_LENGTH = 512;
const WITH_EXPONENT = /^-?\d+(\.\d+)?e[+-]?\d{1,2}$/i;

export type Path = readonly string[];

export interface Match {
  path: Path;
  values: readonly string[];
}

export interface Layout {
  sequence: Path;
  rangeStart?: Path;
  previous?: Path;
  key: readonly Path[];
  only: readonly Match[];
  snapshot: readonly Match[];
}

interface Test {
  field: Field;
  values: readonly string[];
}

const passes = (data: Buffer, { field, values }: Test): boolean =>
  field.start >= 0 && values.includes(textOf(data, field));

function sequenceOf(data: Buffer, field: Field): Sequence | undefined {
  const small = smallIntegerOf(data, field);
  if (small >= 0) return small;
  // An encoder that holds numbers as doubles may write 7 as 7.0, and ten million as 1.0E7.
  const text = textOf(data, field).trim().replace(/\.0+$/, '');
  return parseSequence(text) ?? (WITH_EXPONENT.test(text) && Number.isSafeInteger(+text) ? +text : undefined);
}

/** Turns every sequence rule into one: a frame has a key, a number, and the number that it follows. */
export class Reader {
  private readonly root = new Field('');
  private readonly sequence: Field;
  /** Holds the start of its range, or the number before it. For a plain count, that is the sequence itself. */
  private readonly link: Field;
  private readonly namesPrevious: boolean;
  private readonly keys: Field[];
  private readonly only: Test[];
  private readonly snapshots: Test[];

  constructor({ sequence, rangeStart, previous, key, only, snapshot }: Layout) {
    const testOf = ({ path, values }: Match): Test => ({ field: this.root.at(path), values });
    this.sequence = this.root.at(sequence);
    this.link = this.root.at(previous ?? rangeStart ?? sequence);
    this.namesPrevious = previous !== undefined;
    this.keys = key.map((path) => this.root.at(path));
    this.only = only.map(testOf);
    this.snapshots = snapshot.map(testOf);
  }

  read(data: Buffer, binary: boolean, arrival: Arrival): Message | 'unsequenced' | 'unreadable' {
    if (!binary && !isUtf8(data)) return 'unreadable';
    // Plain words, such as "pong", are no broken JSON.
    if (!scan(data, this.root)) return /^\s*[{[]/.test(data.toString('utf8', 0, 64)) ? 'unreadable' : 'unsequenced';

    let marked = false;
    for (const test of this.snapshots) marked ||= passes(data, test);
    for (const test of this.only) if (!marked && !passes(data, test)) return 'unsequenced';
    const key = this.keyOf(data);
    if (key === undefined || !isSet(data, this.sequence) || !(marked || isSet(data, this.link))) return 'unsequenced';

    const sequence = sequenceOf(data, this.sequence);
    const link = marked || this.link === this.sequence ? sequence : sequenceOf(data, this.link);
    if (sequence === undefined || link === undefined || key.length > MAX_KEY_LENGTH) return 'unreadable';
    if (link > sequence && !this.namesPrevious) return 'unreadable';

    const previous = this.namesPrevious ? link : plus(link, -1);
    const snapshot = marked || (this.namesPrevious && previous === NO_PREVIOUS);
    // Signed, since V8 stores such a number in place.
    const checksum = crc32(data) | 0;
    return { data, binary, arrival, key, previous, sequence, snapshot, checksum, advances: 0, detached: false };
  }

  private keyOf(data: Buffer): string | undefined {
    let key: string | undefined;
    for (const field of this.keys) {
      if (!isSet(data, field)) return undefined;
      const part = this.keys.length > 1 ? textOf(data, field).replace(/[/\\]/g, '\\$&') : textOf(data, field);
      key = key === undefined ? part : `${key}/${part}`;
    }
    return key ?? '';
  }
}
