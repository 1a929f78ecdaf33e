import { Database, type Sql } from '@evenkeel/database';
import type { CommitParameters } from './commit';
import { migrations } from './schema';
import { COMMIT, COMMIT_DEFINITIONS, elements } from './sqlite-commit';
import { Store, type Committed } from './store';

/** SQLite takes `$1` for a name, and numbers names as they first appear. */
const numbered =
  (sql: Sql): Sql =>
  (statement, parameters) =>
    sql(statement.replaceAll('$', '?'), parameters);

export class SqliteStore extends Store {
  readonly isShared = false;
  protected readonly owner = 0;
  protected readonly skipLocked = '';
  protected readonly noBytes = `x''`;
  protected readonly isOrphan = 'true';

  private constructor(
    private readonly database: Database,
    private nextSeq: number,
  ) {
    const writeOne = numbered((statement, parameters) => database.writeOne(statement, parameters));
    super({
      read: numbered(database.read),
      writeOne,
      write: (work, isOneStatement) => (isOneStatement ? work(writeOne) : database.write((sql) => work(numbered(sql)))),
    });
  }

  static async open(path: string): Promise<SqliteStore> {
    const database = await Database.open({ path, migrations });
    // Random ids touch pages all over their index: keep more of them at hand, and copy each to the file less often.
    await database.writeOne('PRAGMA cache_size = -32768');
    await database.writeOne('PRAGMA wal_autocheckpoint = 8192');
    for (const definition of COMMIT_DEFINITIONS) await database.writeOne(`CREATE TEMP ${definition}`);
    const [last] = await database.read<{ seq: number | null }>('SELECT max(seq) AS seq FROM message');
    // Workers hold seqs as tokens, so those of rows that are gone must not come round again.
    return new SqliteStore(database, Math.max((last?.seq ?? 0) + 1, Date.now() * 1000));
  }

  lead(): Promise<boolean> {
    return Promise.resolve(true);
  }

  close(): Promise<void> {
    return this.database.close();
  }

  protected among(column: string, parameter: string): string {
    return `${column} IN (SELECT value FROM json_each(${parameter}))`;
  }

  protected elements(parameter: string): string {
    return elements(parameter);
  }

  protected ofBody(expression: string): string {
    return `(SELECT ${expression} FROM content WHERE content.seq = message.seq)`;
  }

  protected async apply(sql: Sql, parameters: CommitParameters, inserts: number): Promise<Committed['seqs']> {
    const first = this.nextSeq;
    this.nextSeq += inserts;
    const [row] = await sql<{ added: string }>(COMMIT, [...parameters, first, inserts]);
    const seqs = new Array<number | undefined>(inserts).fill(undefined);
    for (const index of JSON.parse(row!.added) as number[]) seqs[index] = first + index;
    return seqs;
  }
}
