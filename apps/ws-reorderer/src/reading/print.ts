import { crc32 } from 'node:zlib';

/** Below this, the call into zlib costs more than the work. */
const NATIVE_FROM_BYTES = 384;
const GOLDEN_RATIO = 0x9e3779b1;

/** A 32-bit checksum, to tell a copy from another message. It is no defence against forgery. */
export function printOf(data: Buffer): number {
  const { length } = data;
  if (length >= NATIVE_FROM_BYTES) return crc32(data) | 0;
  let print = length;
  let at = 0;
  for (; at + 4 <= length; at += 4) {
    const word = data[at]! | (data[at + 1]! << 8) | (data[at + 2]! << 16) | (data[at + 3]! << 24);
    print = Math.imul(print ^ word, GOLDEN_RATIO);
    print ^= print >>> 15;
  }
  for (; at < length; at++) print = Math.imul(print ^ data[at]!, GOLDEN_RATIO);
  return print;
}
