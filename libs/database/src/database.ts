import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { DataSource, MigrationInterface } from 'typeorm';
import { migrate } from './migrate';
import type { Sql } from './sql';
import { lock, openReader, openWriter, prepare, type Prepared, type Reader } from './sqlite';

const MAX_COMPILED = 200;

export interface DatabaseOptions {
  path: string;
  /** Those that have run are recorded in the file, and are its format version. */
  migrations: (new () => MigrationInterface)[];
}

/** One SQLite file: a single writer that syncs every commit, and a reader that sees only what is committed. */
export class Database {
  readonly read: Sql;

  private readonly compiled = new Map<string, Prepared>();
  private lastWrite: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly held: DataSource,
    private readonly writer: DataSource,
    private readonly reader: Reader,
  ) {
    this.read = reader.sql;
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

  async close(): Promise<void> {
    await this.lastWrite;
    await this.forgetCompiled();
    await this.reader.close();
    await this.writer.destroy();
    await this.held.destroy();
  }

  private readonly writeSql: Sql = async <Row>(text: string, parameters: unknown[] = []) => {
    let statement = this.compiled.get(text);
    if (!statement) {
      if (this.compiled.size >= MAX_COMPILED) await this.forgetCompiled();
      this.compiled.set(text, (statement = await prepare(this.writer, text)));
    }
    return statement.run(parameters) as Promise<Row[]>;
  };

  private async forgetCompiled(): Promise<void> {
    const statements = [...this.compiled.values()];
    this.compiled.clear();
    for (const statement of statements) await statement.finalize();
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
