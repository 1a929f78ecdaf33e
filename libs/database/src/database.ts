import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { DataSource, MigrationInterface } from 'typeorm';
import { migrate } from './migrate';
import { sqlOf, type Sql } from './sql';
import { lock, openReader, openWriter, prepare, type Prepared, type Reader } from './sqlite';

export interface DatabaseOptions {
  path: string;
  /** Those that have run are recorded in the file, and are its format version. */
  migrations: (new () => MigrationInterface)[];
}

/** One SQLite file: a single writer that syncs every commit, and a reader that sees only what is committed. */
export class Database {
  readonly read: Sql;

  private readonly writeSql: Sql;
  private readonly prepared: Prepared[] = [];
  private lastWrite: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly held: DataSource,
    private readonly writer: DataSource,
    private readonly reader: Reader,
  ) {
    this.read = reader.sql;
    this.writeSql = sqlOf(writer.createQueryRunner());
  }

  /** Fails with one plain sentence when the file is in use, damaged or of a later format. */
  static async open({ path, migrations }: DatabaseOptions): Promise<Database> {
    const opened: DataSource[] = [];
    try {
      await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      const held = await lock(`${path}.lock`);
      opened.push(held);
      const writer = await openWriter(path, migrations);
      opened.unshift(writer);
      await migrate(writer);
      return new Database(held, writer, await openReader(path));
    } catch (error) {
      for (const source of opened) await source.destroy();
      throw new Error(whyNotOpened(path, error as Error), { cause: error });
    }
  }

  /**
   * Runs `work` in a transaction and resolves once that is on disk. Transactions take turns, because overlapping ones
   * would share the connection, and one's rollback would undo another's success.
   */
  write<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    return this.inTurn(async (sql) => {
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
    return this.inTurn((sql) => sql<Row>(statement, parameters));
  }

  /** A `writeOne` that is compiled once, for a hot path. */
  async prepareWrite<Row = never>(statement: string): Promise<(parameters: unknown[]) => Promise<Row[]>> {
    const prepared = await this.inTurn(() => prepare(this.writer, statement));
    this.prepared.push(prepared);
    return (parameters) => this.inTurn(() => prepared.run(parameters) as Promise<Row[]>);
  }

  async close(): Promise<void> {
    await this.lastWrite;
    for (const statement of this.prepared.splice(0)) await statement.finalize();
    await this.reader.close();
    await this.writer.destroy();
    await this.held.destroy();
  }

  private inTurn<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    const result = this.lastWrite.then(() => work(this.writeSql));
    this.lastWrite = result.catch(() => undefined);
    return result;
  }
}

function whyNotOpened(path: string, { message }: Error): string {
  if (message.includes('SQLITE_BUSY')) return `The data folder ${dirname(path)} is in use by another process.`;
  if (/SQLITE_(CORRUPT|NOTADB)/.test(message)) return `The database ${path} is damaged: restore it, or move it away.`;
  return `Cannot open the database ${path}: ${message}.`;
}
