import sqlite3 from 'sqlite3';
import { DataSource, type DataSourceOptions } from 'typeorm';
import { sqlOf, type Sql } from './sql';

const BUSY_TIMEOUT_MS = 5000;
const WAL_SIZE_LIMIT_BYTES = 64 * 1024 * 1024;

/** TypeORM turns on the driver's verbose mode, which takes a stack trace and inspects the parameters of every query. */
const driver = { verbose: () => sqlite3 };

export interface Reader {
  sql: Sql;
  close(): Promise<void>;
}

async function connect(
  path: string,
  pragmas: string[],
  options: Pick<DataSourceOptions, 'migrations'> = {},
): Promise<DataSource> {
  const source = await new DataSource({ type: 'sqlite', driver, database: path, ...options }).initialize();
  try {
    for (const pragma of pragmas) await source.query(`PRAGMA ${pragma}`);
    return source;
  } catch (error) {
    await source.destroy();
    throw error;
  }
}

export function openWriter(path: string, migrations: DataSourceOptions['migrations']): Promise<DataSource> {
  const pragmas = ['journal_mode = WAL', 'synchronous = FULL', `journal_size_limit = ${WAL_SIZE_LIMIT_BYTES}`];
  return connect(path, [`busy_timeout = ${BUSY_TIMEOUT_MS}`, 'temp_store = MEMORY', ...pragmas], { migrations });
}

export interface Prepared {
  run(parameters: unknown[]): Promise<unknown[]>;
  finalize(): Promise<void>;
}

/** TypeORM compiles a statement each time it runs it, which is a trip to the thread pool of its own. */
export async function prepare(source: DataSource, text: string): Promise<Prepared> {
  const connection = (await source.createQueryRunner().connect()) as sqlite3.Database;
  const statement = await new Promise<sqlite3.Statement>((resolve, reject) => {
    const compiling: sqlite3.Statement = connection.prepare(text, (error) =>
      error ? reject(error) : resolve(compiling),
    );
  });
  return {
    run: (parameters) =>
      new Promise((resolve, reject) =>
        statement.all(parameters, (error, rows) => (error ? reject(error) : resolve(rows))),
      ),
    finalize: () => new Promise((resolve) => statement.finalize(() => resolve())),
  };
}

/** A connection of its own that cannot write, and sees committed rows only. A worker thread must close it itself. */
export async function openReader(path: string): Promise<Reader> {
  const source = await connect(path, [`busy_timeout = ${BUSY_TIMEOUT_MS}`, 'query_only = ON']);
  return { sql: sqlOf(source.createQueryRunner()), close: () => source.destroy() };
}

/** Takes an operating-system lock on a file, which ends with the process however that dies. */
export async function lock(path: string): Promise<DataSource> {
  const source = await connect(path, ['busy_timeout = 500', 'journal_mode = OFF']);
  await source.query('BEGIN EXCLUSIVE');
  return source;
}
