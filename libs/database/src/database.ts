import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { MigrationInterface } from 'typeorm';
import { migrate } from './migrate';
import type { Reader, Sql } from './sql';
import { lock, openReader, openWriter, type Connection } from './sqlite';

interface DatabaseOptions {
  path: string;
  /** Those that have run are recorded in the file, and are its format version. */
  migrations: (new () => MigrationInterface)[];
}

/** One SQLite file: a single writer that syncs every commit, and a reader that sees only what is committed. */
export class Database {
  readonly read: Sql;

  private constructor(
    private readonly held: Connection,
    private readonly writer: Connection,
    private readonly reader: Reader,
  ) {
    this.read = reader.sql;
  }

  /** Fails with one plain sentence when the file is in use, damaged or of a later format. */
  static async open({ path, migrations }: DatabaseOptions): Promise<Database> {
    const opened: Connection[] = [];
    try {
      await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      const held = await lock(`${path}.lock`);
      opened.push(held);
      const writer = await openWriter(path, migrations);
      opened.unshift(writer);
      await migrate(writer.source);
      return new Database(held, writer, await openReader(path));
    } catch (error) {
      for (const connection of opened) await connection.close();
      throw new Error(whyNotOpened(path, error as Error), { cause: error });
    }
  }

  /**
   * Runs `work` in a transaction and resolves once that is on disk. Transactions take turns, because overlapping ones
   * would share the connection, and one's rollback would undo another's success.
   */
  write<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    return this.writer.inTurn(async (sql) => {
      await sql('BEGIN IMMEDIATE');
      try {
        const result = await work(sql);
        await sql('COMMIT');
        return result;
      } catch (error) {
        // On a full disk SQLite has rolled back already, and refuses to do it again.
        await sql('ROLLBACK').catch(() => undefined);
        throw error;
      }
    });
  }

  /** A write of one statement, which is atomic by itself and so saves the two trips of BEGIN and COMMIT. */
  writeOne<Row = never>(statement: string, parameters?: unknown[]): Promise<Row[]> {
    return this.writer.sql(statement, parameters);
  }

  /** Resolves once the writes that have been asked for so far have ended. */
  written(): Promise<void> {
    return this.writer.inTurn(() => Promise.resolve());
  }

  async close(): Promise<void> {
    // The writer's last turns may still read.
    await this.writer.inTurn(() => this.reader.close());
    await this.writer.close();
    await this.held.close();
  }
}

function whyNotOpened(path: string, { message }: Error): string {
  if (message.includes('SQLITE_BUSY')) return `The data folder ${dirname(path)} is in use by another process.`;
  if (/SQLITE_(CORRUPT|NOTADB)/.test(message)) return `The database ${path} is damaged: restore it, or move it away.`;
  return `Cannot open the database ${path}: ${message}.`;
}
