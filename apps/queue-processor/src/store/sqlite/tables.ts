import type { Sql } from '@evenkeel/database';
import type { MigrationInterface, QueryRunner } from 'typeorm';
import { newSchedule } from '../../policy/schedule';
import { orderOf } from '../record';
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

export const stateOf = (json: string | null | undefined): QueueState =>
  json ? (JSON.parse(json) as QueueState) : { leases: 0, leased: 0, notBefore: 0, ...newSchedule() };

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

export interface Queued {
  queue: string;
  record: Buffer;
}

export async function insertMessages(sql: Sql, messages: Queued[]): Promise<void> {
  if (messages.length === 0) return;
  await sql(
    `INSERT INTO message SELECT value ->> 2, value ->> 3, ${BLOB_OF_ROW} FROM jsonb_each(?2)`,
    withBlobs(messages.map(({ queue, record }) => [record, orderOf(record), queue])),
  );
}
