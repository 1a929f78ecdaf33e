import { DataSource, type DataSourceOptions, type MigrationInterface } from 'typeorm';
import { migrate } from './migrate';
import type { Reader, Sql } from './sql';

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
  // For pg, `options` in the URL would replace any given beside it.
  const target = new URL(url);
  const serverOptions = [...target.searchParams.getAll('options'), ...all.map((it) => `-c ${it}`)];
  target.searchParams.set('options', serverOptions.join(' '));
  const extra = { keepAlive: true, query_timeout: 60_000, idleTimeoutMillis: 0 };
  const options = {
    url: target.href,
    poolSize,
    migrations,
    extra,
    parseInt8: true,
    connectTimeoutMS: 5000,
    installExtensions: false,
  };
  return new DataSource({ type: 'postgres', ...options }).initialize();
}

async function onConnection<Result>(source: DataSource, work: (sql: Sql) => Promise<Result>): Promise<Result> {
  const runner = source.createQueryRunner();
  const client = (await runner.connect()) as { end(): Promise<void> };
  try {
    return await work(async (text, parameters) => (await runner.query(text, parameters, true)).records as never[]);
  } catch (error) {
    // This also rolls back. After a timeout the pool would hand the stuck connection out again, and first.
    void client.end();
    throw error;
  } finally {
    await runner.release();
  }
}

const sqlOf =
  (source: DataSource): Sql =>
  (text, parameters) =>
    onConnection(source, (sql) => sql(text, parameters));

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
    return onConnection(this.source, async (sql) => {
      await sql('BEGIN');
      const result = await work(sql);
      await sql('COMMIT');
      return result;
    });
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
