import sqlite3 from 'sqlite3';
import { DataSource, type DataSourceOptions } from 'typeorm';
import type { Reader, Sql } from './sql';

const BUSY_TIMEOUT = 'busy_timeout = 5000';
const WAL_SIZE_LIMIT_BYTES = 64 * 1024 * 1024;
const MAX_COMPILED = 200;

/** TypeORM turns on the driver's verbose mode, which takes a stack trace and inspects the parameters of every query. */
const driver = { verbose: () => sqlite3 };

/**
 * One connection, on which callers take turns: the driver would run their statements side by side, each holding one of
 * Node's four pool threads while it waits for the others.
 */
export class Connection {
  /** TypeORM compiles a statement each time it runs it, which is a trip to the thread pool of its own. */
  private readonly compiled = new Map<string, sqlite3.Statement>();
  private lastTurn: Promise<unknown> = Promise.resolve();

  private constructor(
    readonly source: DataSource,
    private readonly handle: sqlite3.Database,
  ) {}

  static async open(
    path: string,
    pragmas: string[],
    migrations?: DataSourceOptions['migrations'],
  ): Promise<Connection> {
    const source = await new DataSource({ type: 'sqlite', driver, database: path, migrations }).initialize();
    try {
      for (const pragma of pragmas) await source.query(`PRAGMA ${pragma}`);
      return new Connection(source, (await source.createQueryRunner().connect()) as sqlite3.Database);
    } catch (error) {
      await source.destroy();
      throw error;
    }
  }

  /** One statement, in a turn of its own. */
  readonly sql: Sql = (text, parameters) => this.inTurn((sql) => sql(text, parameters));

  inTurn<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    const result = this.lastTurn.then(() => work(this.run));
    this.lastTurn = result.catch(() => undefined);
    return result;
  }

  async close(): Promise<void> {
    await this.inTurn(() => this.forgetCompiled());
    await this.source.destroy();
  }

  private readonly run: Sql = async <Row>(text: string, parameters: unknown[] = []) => {
    const statement = this.compiled.get(text) ?? (await this.compile(text));
    return new Promise<Row[]>((resolve, reject) =>
      // A statement that met a lock is still running. It would keep later writes from committing, and then undo them.
      statement.all<Row>(parameters, (error, rows) => (error ? statement.reset(() => reject(error)) : resolve(rows))),
    );
  };

  private async compile(text: string): Promise<sqlite3.Statement> {
    if (this.compiled.size >= MAX_COMPILED) await this.forgetCompiled();
    return new Promise((resolve, reject) => {
      const statement: sqlite3.Statement = this.handle.prepare(text, (error) => {
        if (error) return reject(error);
        this.compiled.set(text, statement);
        resolve(statement);
      });
    });
  }

  private async forgetCompiled(): Promise<void> {
    const statements = [...this.compiled.values()];
    this.compiled.clear();
    for (const statement of statements) await new Promise((resolve) => statement.finalize(resolve));
  }
}

export function openWriter(path: string, migrations: DataSourceOptions['migrations']): Promise<Connection> {
  // On macOS a plain fsync leaves the data in the drive's cache. Elsewhere `fullfsync` changes nothing.
  const syncing = ['journal_mode = WAL', 'synchronous = FULL', 'fullfsync = ON'];
  const sizes = ['temp_store = MEMORY', `journal_size_limit = ${WAL_SIZE_LIMIT_BYTES}`];
  return Connection.open(path, [BUSY_TIMEOUT, ...syncing, ...sizes], migrations);
}

/** A connection of its own that cannot write, and sees committed rows only. A worker thread must close it itself. */
export const openReader = (path: string): Promise<Reader> =>
  Connection.open(path, [BUSY_TIMEOUT, 'query_only = ON', 'temp_store = MEMORY']);

/** Takes an operating-system lock on a file, which ends with the process however that dies. */
export async function lock(path: string): Promise<Connection> {
  const connection = await Connection.open(path, ['busy_timeout = 500', 'journal_mode = OFF']);
  await connection.sql('BEGIN EXCLUSIVE').catch(async (error: unknown) => {
    await connection.close();
    throw error;
  });
  return connection;
}
