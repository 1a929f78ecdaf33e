/** A bigint only past 2^53, so that `===` and `<` work between any two, and usual feeds pay nothing for exactness. */
export type Sequence = number | bigint;

function narrow(value: bigint): Sequence {
  const small = Number(value);
  return Number.isSafeInteger(small) ? small : value;
}

export function parseSequence(text: string): Sequence | undefined {
  return /^[+-]?\d{1,40}$/.test(text) ? narrow(BigInt(text)) : undefined;
}

export function plus(sequence: Sequence, step: number): Sequence {
  if (typeof sequence === 'number' && Number.isSafeInteger(sequence + step)) return sequence + step;
  return narrow(BigInt(sequence) + BigInt(step));
}

/** Negative when `to` is the lower. Rounded past 2^53. */
export function distance(from: Sequence, to: Sequence): number {
  return typeof from === 'number' && typeof to === 'number' ? to - from : Number(BigInt(to) - BigInt(from));
}

/** Past 2^53 it is a string, since most JSON parsers would round it. */
export const sequenceToJson = (sequence: Sequence): number | string =>
  typeof sequence === 'number' ? sequence : String(sequence);
