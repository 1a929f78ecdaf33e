import { Database, type Sql } from '@evenkeel/database';
import { commitStatements, type CommitParameters } from './commit';
import { migrations } from './schema';
import { Store, type Committed } from './store';

/** SQLite takes `$1` for a name, and numbers names as they first appear. */
const numbered =
  (sql: Sql): Sql =>
  (statement, parameters) =>
    sql(statement.replaceAll('$', '?'), parameters);

/** One row of text comes back, since an object for each message would cost as much as storing it. */
const APPLY = `
  INSERT INTO commits VALUES (?1, ?2, ?3, ?4, ?5, ?6, CAST(?7 AS integer))
  RETURNING (SELECT json_group_array(seq - ?7) FROM message WHERE seq >= ?7) AS added`;

export class SqliteStore extends Store {
  readonly isShared = false;
  protected readonly owner = 0;
  protected readonly skipLocked = '';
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
    const [last] = await database.read<{ seq: number | null }>('SELECT max(seq) AS seq FROM message');
    // Workers hold seqs as tokens, so those of rows that are gone must not come round again.
    const store = new SqliteStore(database, Math.max((last?.seq ?? 0) + 1, Date.now() * 1000));
    await store.createCommitView();
    return store;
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
    return `jsonb_each(${parameter})`;
  }

  protected async apply(sql: Sql, parameters: CommitParameters, inserts: number): Promise<Committed['seqs']> {
    const first = this.nextSeq;
    this.nextSeq += inserts;
    const [row] = await sql<{ added: string }>(APPLY, [...parameters, first]);
    const seqs = new Array<number | undefined>(inserts).fill(undefined);
    for (const index of JSON.parse(row!.added) as number[]) seqs[index] = first + index;
    return seqs;
  }

  /** Each statement waits twice for a busy event loop. A trigger on a view lets one do the work of five. */
  private async createCommitView(): Promise<void> {
    const { insert, update, acknowledge, remove } = commitStatements({
      owner: this.owner,
      seq: 'new.first_seq + key',
      inserts: this.elements('new.inserts'),
      updates: this.elements('new.updates'),
      bodies: 'new.bodies',
      isRemoved: this.among('seq', 'new.removed'),
      isDone: this.among('seq', 'new.done'),
      doneDueAt: 'new.due',
    });
    await this.database.writeOne(
      'CREATE TEMP VIEW commits (inserts, updates, removed, bodies, done, due, first_seq) AS VALUES (0, 0, 0, 0, 0, 0, 0)',
    );
    await this.database.writeOne(
      `CREATE TEMP TRIGGER apply INSTEAD OF INSERT ON commits BEGIN ${insert}; ${update}; ${acknowledge}; ${remove}; END`,
    );
  }
}
