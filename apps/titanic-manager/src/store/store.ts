import type { Sql } from '@evenkeel/database';
import type { Message, SetAside, State } from '../core/message';
import { commitParameters, type CommitParameters } from './commit';
import { EXPIRING, inStates } from './schema';

const SWEEP_ROWS = 5000;
/** After its manager has died, a delivery gets this long to be answered before it is made again. */
const ORPHAN_GRACE_MS = 1000;

export interface Row {
  seq: number;
  lane: string;
  id: string | null;
  digest: number | null;
  keepsReply: 0 | 1;
  state: State;
  failures: number;
  deliveries: number;
  createdAt: number;
  dueAt: number;
  reason: string | null;
  /** Cut short where the caller asked for that. */
  body: Buffer;
  size: number;
}

export interface Claim {
  lane: string;
  count: number;
  /** It ends with the message that passes this. */
  bytes: number;
}

export interface Commit {
  inserts: Message[];
  /** One whose state is `removed` is deleted. */
  changes: Message[];
  claims: Claim[];
}

export interface Committed {
  /** For each insert, its `seq`, or `undefined` for a repeat. */
  seqs: (number | undefined)[];
  /** For each claim, the oldest waiting rows, now held by this manager. */
  claimed: Row[][];
}

export interface Filter {
  lanes?: string[];
  ids?: string[];
  seq?: number;
  /** What the body starts with. */
  prefix?: Buffer;
}

export interface Count {
  lane: string;
  state: State;
  count: number;
}

export interface Connection {
  read: Sql;
  writeOne: Sql;
  /** Work of one statement is atomic by itself, and so is spared the trips of BEGIN and COMMIT. */
  write<Result>(work: (sql: Sql) => Promise<Result>, isOneStatement: boolean): Promise<Result>;
}

/** Every statement that SQLite and PostgreSQL have in common. Call one writing method at a time. */
export abstract class Store {
  /** Whether other managers use it too. */
  abstract readonly isShared: boolean;
  /** Marks the rows that this manager holds. */
  protected abstract readonly owner: number;
  protected abstract readonly skipLocked: string;
  protected abstract readonly noBytes: string;
  /** The condition on a row that its owner has died. */
  protected abstract readonly isOrphan: string;

  protected constructor(private readonly connection: Connection) {}

  /** Whether this manager is the one that serves the DigitalPy face, which it becomes if no other is. */
  abstract lead(): Promise<boolean>;
  abstract close(): Promise<void>;
  /** The condition that a column is in the JSON array of a parameter. */
  protected abstract among(column: string, parameter: string): string;
  /** A table that lists the JSON array of a parameter in a column named `value`. */
  protected abstract elements(parameter: string): string;
  /** An expression over the `body` of the `message` row at hand. */
  protected abstract ofBody(expression: string): string;
  /** Runs the `commitStatements` as one statement. */
  protected abstract apply(sql: Sql, parameters: CommitParameters, inserts: number): Promise<Committed['seqs']>;

  /** All or nothing, and on disk when it resolves. It reads the messages at once, so they may change meanwhile. */
  commit({ inserts, changes, claims }: Commit): Promise<Committed> {
    const parameters = inserts.length + changes.length > 0 ? commitParameters(inserts, changes) : undefined;
    const work = async (sql: Sql): Promise<Committed> => {
      const seqs = parameters ? await this.apply(sql, parameters, inserts.length) : [];
      const claimed: Row[][] = [];
      for (const { lane, count, bytes } of claims) claimed.push(await sql(this.claimStatement(), [lane, count, bytes]));
      return { seqs, claimed };
    };
    return this.connection.write(work, claims.length + (parameters ? 1 : 0) === 1);
  }

  /** The rows with these ids or seqs, oldest first. */
  find(column: 'id' | 'seq', values: (string | number)[], bodyBytes: number): Promise<Row[]> {
    return this.connection.read(
      `SELECT ${this.columns(bodyBytes)} FROM message WHERE ${this.among(column, '$1')} AND id IS NOT NULL ORDER BY seq`,
      [JSON.stringify(values)],
    );
  }

  /** Those of these requests that have nothing more to wait for. */
  ended(ids: string[]): Promise<{ id: string }[]> {
    return this.connection.read(
      `SELECT value ->> 0 AS id FROM ${this.elements('$1')} WHERE NOT EXISTS (
         SELECT 1 FROM message WHERE id = value ->> 0 AND digest = 0 AND state NOT IN ('replied', 'done', 'dead'))`,
      [JSON.stringify(ids.map((id) => [id]))],
    );
  }

  /** Of the rows that are not finished. */
  count(): Promise<Count[]> {
    return this.connection.read(`
      SELECT lane, 'waiting' AS state, count(*) AS count FROM message WHERE state = 'waiting' GROUP BY lane
      UNION ALL
      SELECT lane, state, count(*) FROM message WHERE ${inStates('held', 'leased', 'delayed', 'dead', 'unheard')}
      GROUP BY state, lane`);
  }

  /** DigitalPy's messages that were delivered and are backing off. */
  awaited(): Promise<{ id: string; seq: number }[]> {
    return this.connection.read(`
      SELECT id, seq FROM message WHERE ${inStates('delayed')} AND id IS NOT NULL AND lane NOT LIKE 'service:%'`);
  }

  /** Frees what dead managers held, at no cost to its attempts. Returns the lane of each row. */
  recover(now: number): Promise<{ lane: string }[]> {
    return this.connection.writeOne(
      `UPDATE message SET state = CASE state WHEN 'held' THEN 'waiting' ELSE 'delayed' END, due_at = $1
       WHERE ${this.some(`${inStates('held', 'leased')} AND ${this.isOrphan}`, '')} RETURNING lane`,
      [now + ORPHAN_GRACE_MS],
    );
  }

  /** Puts some of the messages whose backoff is over back in line. Returns the lane of each. */
  promote(now: number): Promise<{ lane: string }[]> {
    return this.connection.writeOne(
      `UPDATE message SET state = 'waiting' WHERE ${this.some(`${inStates('delayed')} AND due_at <= $1`)} RETURNING lane`,
      [now],
    );
  }

  /** Deletes some of the rows whose retention is over, and says whether there may be more. */
  expire(now: number): Promise<{ unheard: number; more: boolean }> {
    return this.connection
      .writeOne<{ state: State }>(
        `DELETE FROM message WHERE ${this.some(`${EXPIRING} AND due_at <= $1`)} RETURNING state`,
        [now],
      )
      .then((rows) => ({
        unheard: rows.filter(({ state }) => state === 'unheard').length,
        more: rows.length === SWEEP_ROWS,
      }));
  }

  list(state: SetAside, filter: Filter, after: number, limit: number, bodyBytes: number): Promise<Row[]> {
    const [condition, parameters] = this.matching(state, filter, after);
    return this.connection.read(
      `SELECT ${this.columns(bodyBytes)} FROM message WHERE ${condition} ORDER BY seq LIMIT ${limit}`,
      parameters,
    );
  }

  /** Replays or deletes the first matching rows that come `after`. Call it again until it returns none. */
  clear(
    how: 'replay' | 'delete',
    state: SetAside,
    filter: Filter,
    after: number,
  ): Promise<Pick<Row, 'seq' | 'lane'>[]> {
    const [condition, parameters] = this.matching(state, filter, after);
    const statement =
      how === 'delete'
        ? `DELETE FROM message WHERE ${this.some(`${condition} ORDER BY seq`)}`
        : // A frame that could not be parsed would stop a stock worker.
          `UPDATE message SET state = 'waiting', failures = 0, deliveries = 0, reason = NULL
           WHERE ${this.some(`${condition} AND lane <> 'malformed:' ORDER BY seq`)}`;
    return this.connection.writeOne(`${statement} RETURNING seq, lane`, parameters);
  }

  private columns(bodyBytes = Infinity): string {
    const body = this.ofBody(bodyBytes === Infinity ? 'body' : `substr(body, 1, ${bodyBytes})`);
    return `
      seq, lane, id, digest, keeps_reply AS "keepsReply", state, failures, deliveries, created_at AS "createdAt",
      due_at AS "dueAt", reason, coalesce(${this.ofBody('length(body)')}, 0) AS size,
      coalesce(${bodyBytes > 0 ? body : 'NULL'}, ${this.noBytes}) AS body`;
  }

  private matching(state: SetAside, { lanes, ids, seq, prefix }: Filter, after: number): [string, unknown[]] {
    const parameters: unknown[] = [after];
    const conditions = [`state = '${state}' AND seq > $1`];
    if (lanes) conditions.push(this.among('lane', `$${parameters.push(JSON.stringify(lanes))}`));
    if (ids) conditions.push(this.among('id', `$${parameters.push(JSON.stringify(ids))}`));
    if (seq) conditions.push(`seq = $${parameters.push(seq)}`);
    if (prefix) conditions.push(`${this.ofBody(`substr(body, 1, ${prefix.length})`)} = $${parameters.push(prefix)}`);
    return [conditions.join(' AND '), parameters];
  }

  private some(condition: string, limit = `LIMIT ${SWEEP_ROWS}`): string {
    return `seq IN (SELECT seq FROM message WHERE ${condition} ${limit} ${this.skipLocked})`;
  }

  private claimStatement(): string {
    return `
      WITH oldest AS MATERIALIZED (
        SELECT seq, ${this.ofBody('length(body)')} AS size FROM message WHERE state = 'waiting' AND lane = $1
        ORDER BY seq LIMIT $2 ${this.skipLocked}
      )
      UPDATE message SET state = 'held', owner = ${this.owner}
      WHERE seq IN (
        SELECT seq FROM (SELECT seq, sum(size) OVER (ORDER BY seq) - size AS ahead FROM oldest) AS sized WHERE ahead < $3
      )
      RETURNING ${this.columns()}`;
  }
}
