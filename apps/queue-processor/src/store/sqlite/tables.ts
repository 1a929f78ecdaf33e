import type { Sql } from '@evenkeel/database';
import type { MigrationInterface, QueryRunner } from 'typeorm';
import { stamp } from '../record';
import type { QueueState } from '../store';
import schema from './schema.sql';

export class CreateQueues1000000000001 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    for (const statement of schema.trim().split('\n\n')) await runner.query(statement);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('The first migration cannot be undone.'));
  }
}

/** The store's time: now, or at a reading of `performance.now()`. */
export type Clock = (at?: number) => number;

/** Monotonic from the wall clock on. If that has gone back since the last run, every wait would grow by the jump. */
export function startClock(lastStepAt: number): Clock {
  const origin = Math.max(Date.now(), lastStepAt) - performance.now();
  return (at = performance.now()) => origin + at;
}

export const newState = (): QueueState => ({ leases: 0, leased: 0, notBefore: 0, turns: 0, pacedAt: 0, wentAt: 0 });

export const stateOf = (json: string | null | undefined): QueueState =>
  json ? (JSON.parse(json) as QueueState) : newState();

/**
 * Rows with a blob each, as two parameters however many there are: the blobs back to back, and JSON of
 * `[start, length, ...fields]`. A statement reads them with `BLOB_OF_ROW` from `jsonb_each(?2)`.
 */
export function withBlobs(rows: [blob: Buffer, ...fields: unknown[]][]): [Buffer, string] {
  let start = 1;
  const described = rows.map(([blob, ...fields]) => [(start += blob.length) - blob.length, blob.length, ...fields]);
  return [Buffer.concat(rows.map(([blob]) => blob)), JSON.stringify(described)];
}

export const BLOB_OF_ROW = 'substr(?1, value ->> 0, value ->> 1)';

/** Adds records, which lie back to back, to the ends of their `queues`. */
export async function arrive(
  sql: Sql,
  records: Buffer,
  queues: string[],
  firstPlace: number,
  now: number,
): Promise<void> {
  if (queues.length === 0) return;
  const tallies = new Map<string, [queue: string, messages: number, firstPlace: number]>();
  let at = 0;
  const messages = queues.map((queue, index) => {
    const [start, place] = [at + 1, firstPlace + index];
    at = stamp(records, at, place, now);
    const tally = tallies.get(queue);
    if (tally) tally[1]++;
    else tallies.set(queue, [queue, 1, place]);
    return [start, at + 1 - start, queue];
  });
  await sql('INSERT INTO arrival VALUES (?, ?, ?, ?)', [
    firstPlace,
    records,
    JSON.stringify(messages),
    JSON.stringify([...tallies.values()]),
  ]);
}
