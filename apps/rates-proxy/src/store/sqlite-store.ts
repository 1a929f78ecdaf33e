import { Database } from '@evenkeel/database';
import { join } from 'node:path';
import type { MigrationInterface, QueryRunner } from 'typeorm';
import type { Call } from '../cache/call';
import { CALLS_PER_READ, MAX_CALLS_KEPT, type Store, type Stored } from './store';

class CreateTables implements MigrationInterface {
  readonly name = 'CreateTables1000000000001';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query('CREATE TABLE ledger (provider TEXT PRIMARY KEY, json TEXT NOT NULL)');
    await runner.query(
      'CREATE TABLE call (id INTEGER PRIMARY KEY AUTOINCREMENT, at_ms INTEGER NOT NULL, json TEXT NOT NULL)',
    );
  }

  down(): Promise<void> {
    return Promise.reject(new Error('The first migration cannot be undone.'));
  }
}

/** The store of a lone instance. Its lock on the folder keeps any other out, so every swap succeeds. */
export class SqliteStore implements Store {
  private constructor(
    private readonly database: Database,
    private readonly provider: string,
    private readonly keepMs: number,
  ) {}

  static async open(dataDir: string, provider: string, keepMs: number): Promise<SqliteStore> {
    const database = await Database.open({ path: join(dataDir, 'rates.db'), migrations: [CreateTables] });
    return new SqliteStore(database, provider, keepMs);
  }

  async read(cursor: string): Promise<Stored> {
    const { read } = this.database;
    const [ledger] = await read<{ json: string }>('SELECT json FROM ledger WHERE provider = ?', [this.provider]);
    const rows = await read<{ id: number; json: string }>(
      'SELECT id, json FROM call WHERE id > ? ORDER BY id LIMIT ?',
      [Number(cursor), CALLS_PER_READ],
    );
    return {
      nowMs: Date.now(),
      ledger: ledger?.json ?? '',
      calls: rows.map(({ json }) => JSON.parse(json) as Call),
      cursor: String(rows.at(-1)?.id ?? cursor),
    };
  }

  write(_expected: string, ledger: string, calls: Call[]): Promise<boolean> {
    return this.database.write(async (sql) => {
      await sql('INSERT OR REPLACE INTO ledger VALUES (?, ?)', [this.provider, ledger]);
      for (const call of calls) {
        await sql('INSERT INTO call (at_ms, json) VALUES (?, ?)', [call.steadyAtMs, JSON.stringify(call)]);
        await sql('DELETE FROM call WHERE at_ms < ? OR id <= last_insert_rowid() - ?', [
          call.steadyAtMs - this.keepMs,
          MAX_CALLS_KEPT,
        ]);
      }
      return true;
    });
  }

  close(): Promise<void> {
    return this.database.close();
  }
}
