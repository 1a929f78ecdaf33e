import { Database } from '@evenkeel/database';
import { join } from 'node:path';
import type { MigrationInterface, QueryRunner } from 'typeorm';

class CreateCursor implements MigrationInterface {
  readonly name = 'CreateCursor1000000000001';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query('CREATE TABLE cursor (id INTEGER PRIMARY KEY CHECK (id = 1), position TEXT NOT NULL)');
  }

  down(): Promise<void> {
    return Promise.reject(new Error('The first migration cannot be undone.'));
  }
}

/** Its lock and its format version stand for the whole data folder. */
export const openDatabase = (dataDir: string): Promise<Database> =>
  Database.open({ path: join(dataDir, 'reorderer.db'), migrations: [CreateCursor] });
