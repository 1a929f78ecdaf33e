import { Injectable } from '@nestjs/common';
import { toJson, type MessageJson } from '../store/record';
import { Shards } from '../store/shards';
import type { DeadLetter, Store } from '../store/store';

/** How many dead letters one step of a store reads or moves, and about how many bytes. */
const STEP_LETTERS = 1000;
const STEP_BYTES = 8 * 1024 * 1024;

export type Filter = Partial<Pick<DeadLetter, 'queue' | 'id' | 'status'>>;

export interface DeadLetterJson extends MessageJson {
  queue: string;
  diedAt: string;
  status: number | null;
  reason: string;
}

const isMatch = ({ queue, id, status }: Filter, letter: DeadLetter): boolean =>
  (queue ?? letter.queue) === letter.queue &&
  (id ?? letter.id) === letter.id &&
  (status ?? letter.status) === letter.status;

async function* scan(
  store: Store,
  filter: Filter,
  after: number,
  size = STEP_LETTERS,
): AsyncGenerator<DeadLetter, void> {
  for (let from = after, limit = size; ; limit = STEP_LETTERS) {
    const letters = await store.deadLetters(from, limit);
    yield* letters.filter((letter) => isMatch(filter, letter));
    if (letters.length < limit) return;
    from = letters.at(-1)!.position;
  }
}

/** The dead letters of all shards. They are filtered here, a step at a time, so that no search blocks a store. */
@Injectable()
export class DeadLetters {
  constructor(private readonly shards: Shards) {}

  /** Oldest first. A cursor holds a position for each shard. A page of large messages ends early. */
  async page(filter: Filter, after: number[], limit: number): Promise<{ letters: DeadLetterJson[]; next?: number[] }> {
    const { stores } = this.shards;
    const cursor = stores.map((_, shard) => after[shard] ?? 0);
    const scans = stores.map((store, shard) => scan(store, filter, cursor[shard]!, limit + 1));
    const advance = async (shard: number): Promise<DeadLetter | undefined> =>
      (await scans[shard]!.next()).value ?? undefined;
    const heads = await Promise.all(stores.map((_, shard) => advance(shard)));

    const taken = stores.map((): DeadLetter[] => []);
    for (let count = 0, bytes = 0; count < limit && bytes < STEP_BYTES && heads.some(Boolean); count++) {
      const times = heads.map((head) => head?.diedAt ?? Infinity);
      const shard = times.indexOf(Math.min(...times));
      const letter = heads[shard]!;
      taken[shard]!.push(letter);
      cursor[shard] = letter.position;
      bytes += letter.bytes;
      heads[shard] = await advance(shard);
    }
    const pages = await Promise.all(stores.map((store, shard) => withMessages(store, taken[shard]!)));
    const letters = pages.flat().sort((a, b) => Date.parse(a.diedAt) - Date.parse(b.diedAt));
    return { letters, next: heads.some(Boolean) ? cursor : undefined };
  }

  /** Deletes or replays those that match, and returns how many. */
  async remove(filter: Filter, replay: boolean): Promise<number> {
    let removed = 0;
    for (const store of this.shards.stores) {
      // All are found first. Otherwise a replayed message that died again would be replayed again, without end.
      const steps: number[][] = [];
      let bytes = Infinity;
      for await (const letter of scan(store, filter, 0)) {
        if (bytes >= STEP_BYTES || steps.at(-1)!.length === STEP_LETTERS) {
          steps.push([]);
          bytes = 0;
        }
        steps.at(-1)!.push(letter.position);
        bytes += letter.bytes;
      }
      for (const positions of steps) removed += await store.removeDeadLetters(positions, replay);
    }
    return removed;
  }
}

async function withMessages(store: Store, letters: DeadLetter[]): Promise<DeadLetterJson[]> {
  const messages = await store.deadMessages(letters.map((letter) => letter.position));
  return letters.flatMap(({ queue, diedAt, status = null, reason }, index) => {
    const message = messages[index];
    return message ? [{ ...toJson(message), queue, diedAt: new Date(diedAt).toISOString(), status, reason }] : [];
  });
}
