import { Database } from '@evenkeel/database';
import { join } from 'node:path';
import type { MigrationInterface, QueryRunner } from 'typeorm';

class CreateTables implements MigrationInterface {
  readonly name = 'CreateTables1798761600000';

  async up(runner: QueryRunner): Promise<void> {
    // A row holds many records, as a JSON array, so that a full buffer is stored within the time for stopping.
    await runner.query(`CREATE TABLE set_aside (
      last_id INTEGER PRIMARY KEY,
      first_id INTEGER NOT NULL,
      bytes_before INTEGER NOT NULL,
      bytes INTEGER NOT NULL,
      records TEXT NOT NULL
    )`);
    await runner.query('CREATE INDEX set_aside_by_bytes ON set_aside (bytes_before)');
    await runner.query('CREATE TABLE cursor (id INTEGER PRIMARY KEY CHECK (id = 1), position TEXT NOT NULL)');
  }

  down(): Promise<void> {
    return Promise.reject(new Error('The first migration cannot be undone.'));
  }
}

export const openStore = (dataDir: string): Promise<Database> =>
  Database.open({ path: join(dataDir, 'reorderer.db'), migrations: [CreateTables] });
