import { DataSource, type DataSourceOptions, type MigrationInterface } from 'typeorm';
import { migrate } from './migrate';
import type { Sql } from './sql';
import type { Reader } from './sqlite';

const MIGRATION_LOCK = 0x6576_656e;
const SILENCE_MS = 10_000;

export interface PostgresOptions {
  url: string;
  migrations: (new () => MigrationInterface)[];
}

/** One connection, for advisory locks. The server ends it after ten silent seconds. */
export interface Session {
  sql: Sql;
  end(): Promise<void>;
}

function connect(
  url: string,
  poolSize: number,
  settings: string[],
  migrations?: DataSourceOptions['migrations'],
): Promise<DataSource> {
  // A lost link shows as a query that times out, and the server frees what a frozen client has locked.
  const all = [`idle_in_transaction_session_timeout=${SILENCE_MS}`, 'jit=off', ...settings];
  const extra = {
    keepAlive: true,
    query_timeout: 60_000,
    idleTimeoutMillis: 0,
    options: all.map((it) => `-c ${it}`).join(' '),
  };
  const options = {
    url,
    poolSize,
    migrations,
    extra,
    parseInt8: true,
    connectTimeoutMS: 5000,
    installExtensions: false,
  };
  return new DataSource({ type: 'postgres', ...options }).initialize();
}

function sqlOf(source: DataSource): Sql {
  return async (statement, parameters) => {
    const runner = source.createQueryRunner();
    try {
      return (await runner.query(statement, parameters, true)).records as never[];
    } finally {
      await runner.release();
    }
  };
}

/** A PostgreSQL 14 or later that several processes share. Every commit is synced, whatever the server's default. */
export class Postgres {
  /** One statement, which is a transaction by itself. */
  readonly sql: Sql;

  private constructor(
    private readonly url: string,
    private readonly source: DataSource,
  ) {
    this.sql = sqlOf(source);
  }

  /** Fails with one plain sentence. Processes that start together take turns to migrate. */
  static async open({ url, migrations }: PostgresOptions): Promise<Postgres> {
    let source: DataSource | undefined;
    try {
      const opened = (source = await connect(url, 4, ['synchronous_commit=on'], migrations));
      const postgres = new Postgres(url, opened);
      await postgres.write(async (sql) => {
        await sql(`SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`);
        await migrate(opened);
      });
      return postgres;
    } catch (error) {
      await source?.destroy();
      const { message, code } = error as NodeJS.ErrnoException;
      throw new Error(`Cannot open the database at ${new URL(url).host}: ${message || code}.`, { cause: error });
    }
  }

  static async openReader(url: string): Promise<Reader> {
    const source = await connect(url, 1, ['default_transaction_read_only=on']);
    return { sql: sqlOf(source), close: () => source.destroy() };
  }

  write<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    return this.source.transaction(({ queryRunner }) =>
      work(async (statement, parameters) => (await queryRunner!.query(statement, parameters, true)).records as never[]),
    );
  }

  async session(): Promise<Session> {
    const source = await connect(this.url, 1, [`idle_session_timeout=${SILENCE_MS}`]);
    // One runner, so that a lost connection is an error, and not a new one that holds no locks.
    const runner = source.createQueryRunner();
    return { sql: (statement, parameters) => runner.query(statement, parameters), end: () => source.destroy() };
  }

  close(): Promise<void> {
    return this.source.destroy();
  }
}
