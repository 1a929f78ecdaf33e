import { Database, type Sql } from '@evenkeel/database';
import { bodyIn, commitStatements, insertedRows, mayUpdate, type CommitParameters, type CommitTerms } from './commit';
import { migrations } from './schema';
import { Store, type Committed } from './store';

/** SQLite takes `$1` for a name, and numbers names as they first appear. */
const numbered =
  (sql: Sql): Sql =>
  (statement, parameters) =>
    sql(statement.replaceAll('$', '?'), parameters);

/** One row of text comes back, since an object for each message would cost as much as storing it. */
const APPLY = `
  INSERT INTO commits VALUES (jsonb(?1), jsonb(?2), jsonb(?3), jsonb(?4), ?5, ?6, CAST(?7 AS integer), ?8)
  RETURNING (SELECT json_group_array(seq - ?7) FROM message WHERE seq >= ?7) AS added`;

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

  protected ofBody(expression: string): string {
    return `(SELECT ${expression} FROM content WHERE content.seq = message.seq)`;
  }

  protected async apply(sql: Sql, parameters: CommitParameters, inserts: number): Promise<Committed['seqs']> {
    const first = this.nextSeq;
    this.nextSeq += inserts;
    const [row] = await sql<{ added: string }>(APPLY, [...parameters, first, inserts]);
    const seqs = new Array<number | undefined>(inserts).fill(undefined);
    for (const index of JSON.parse(row!.added) as number[]) seqs[index] = first + index;
    return seqs;
  }

  /**
   * Each statement waits twice for a busy event loop. Triggers on a view let one do a whole commit, and skip the parts
   * with nothing to do. Those touch different rows, so their order does not matter.
   */
  private async createCommitView(): Promise<void> {
    const isInRun = 'seq BETWEEN new.first AND new.last';
    const terms: CommitTerms = {
      owner: this.owner,
      elements: (array) => this.elements(array),
      firstElement: `jsonb_extract(value, '$[0]')`,
      seq: 'new.first_seq + run.start + key',
      inserts: 'new.inserts',
      updates: 'new.updates',
      isDone: isInRun,
      isRemoved: isInRun,
      doneDueAt: 'new.due',
    };
    const { insert, update, acknowledge, remove } = commitStatements(terms);
    const body = bodyIn('new.bodies');
    const eachRun = (part: string): string =>
      `INSERT INTO ${part}_runs SELECT value ->> 0, value ->> 1, new.due FROM ${this.elements(`new.${part}`)}`;
    const parts = {
      inserts: `${insert};
        INSERT INTO content SELECT ${terms.seq}, ${body} FROM ${insertedRows(terms)}
        WHERE changes() = new.count OR EXISTS (SELECT 1 FROM message WHERE seq = ${terms.seq})`,
      updates: `
        REPLACE INTO content SELECT seq, ${body} FROM ${this.elements(terms.updates)} CROSS JOIN message
        WHERE value ->> 0 IS NOT NULL AND ${mayUpdate(terms)};
        ${update}`,
      done: eachRun('done'),
      removed: eachRun('removed'),
    };
    const view = (name: string, columns: string): string =>
      `VIEW ${name} (${columns}) AS VALUES (${columns.replace(/\w+/g, '0')})`;
    for (const definition of [
      view('done_runs', 'first, last, due'),
      view('removed_runs', 'first, last, due'),
      view('commits', 'inserts, updates, done, removed, bodies, due, first_seq, count'),
      `TRIGGER done_run INSTEAD OF INSERT ON done_runs BEGIN DELETE FROM content WHERE ${isInRun}; ${acknowledge}; END`,
      `TRIGGER removed_run INSTEAD OF INSERT ON removed_runs BEGIN ${remove}; END`,
      ...Object.entries(parts).map(
        ([part, statements]) =>
          `TRIGGER ${part} INSTEAD OF INSERT ON commits WHEN new.${part} <> jsonb('[]') BEGIN ${statements}; END`,
      ),
    ]) {
      await this.database.writeOne(`CREATE TEMP ${definition}`);
    }
  }
}
