import { createHash } from 'node:crypto';

/** Numbers in [0, 1) that repeat for a seed: a Lehmer generator, started from a hash so that near seeds differ. */
export function seededRandom(seed: number): () => number {
  const modulus = 2 ** 31 - 1;
  let state = 1 + (createHash('sha256').update(String(seed)).digest().readUInt32BE() % (modulus - 1));
  return () => (state = (state * 48_271) % modulus) / modulus;
}

/** A copy, shuffled within each run of `window` items. */
export function shuffle<Item>(items: readonly Item[], random: () => number, window = items.length): Item[] {
  const shuffled = [...items];
  for (let index = 0; index < shuffled.length; index++) {
    const other = index - Math.floor(random() * ((index % window) + 1));
    [shuffled[index], shuffled[other]] = [shuffled[other]!, shuffled[index]!];
  }
  return shuffled;
}
