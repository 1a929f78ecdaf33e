import { Postgres, type Session, type Sql } from '@evenkeel/database';
import { randomInt } from 'node:crypto';
import { commitStatements, type CommitParameters } from './commit';
import { migrations } from './schema';
import { Store, type Committed } from './store';

/** The first halves of our advisory locks' keys. */
const OWNER_LOCKS = 0x7469_7401;
const LEADER_LOCK = 0x7469_7402;

const inRuns = (parameter: string): string => `seq = ANY (ARRAY(
  SELECT generate_series((value -> 0)::bigint, (value -> 1)::bigint) FROM jsonb_array_elements(${parameter})))`;

/**
 * A manager holds an advisory lock on its owner number for as long as it lives, and PostgreSQL lets that go when it
 * dies. The others then free its rows.
 */
export class PostgresStore extends Store {
  readonly isShared = true;
  protected owner = 0;
  protected readonly skipLocked = 'FOR UPDATE SKIP LOCKED';
  protected readonly noBytes = `''::bytea`;
  protected readonly isOrphan = `owner NOT IN (
    SELECT objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND classid = ${OWNER_LOCKS} AND granted
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))`;

  private session: Promise<Session> | undefined;
  private isLeader = false;

  private constructor(private readonly database: Postgres) {
    super({
      read: database.sql,
      writeOne: database.sql,
      write: (work, isOneStatement) =>
        this.enrol()
          .then(() => (isOneStatement ? work(database.sql) : database.write(work)))
          .catch((error: unknown) => this.resign(error)),
    });
  }

  static async open(url: string): Promise<PostgresStore> {
    return new PostgresStore(await Postgres.open({ url, migrations }));
  }

  /** Call it every second or so: a session that falls silent is ended, so that a frozen manager holds nothing. */
  async lead(): Promise<boolean> {
    try {
      const { sql } = await this.enrol();
      const [row] = await sql<{ leads: boolean }>(
        `SELECT ${this.isLeader || `pg_try_advisory_lock(${LEADER_LOCK}, 0)`} AS leads`,
      );
      return (this.isLeader = row!.leads);
    } catch (error) {
      return this.resign(error);
    }
  }

  async close(): Promise<void> {
    await this.endSession();
    await this.database.close();
  }

  protected among(column: string, parameter: string): string {
    const type = column === 'seq' ? 'bigint' : 'text';
    return `${column} = ANY (ARRAY(SELECT value::${type} FROM jsonb_array_elements_text(${parameter})))`;
  }

  protected elements(parameter: string): string {
    return `jsonb_array_elements(${parameter}) WITH ORDINALITY AS element (value, place)`;
  }

  protected ofBody(expression: string): string {
    return expression;
  }

  protected async apply(sql: Sql, parameters: CommitParameters, inserts: number): Promise<Committed['seqs']> {
    const { insert, update, acknowledge, remove } = commitStatements({
      owner: this.owner,
      elements: (array) => this.elements(array),
      firstElement: 'value -> 0',
      seq: '(SELECT seqs FROM drawn)[run.start + place]',
      inserts: '$1',
      updates: '$2',
      isDone: inRuns('$3'),
      isRemoved: inRuns('$4'),
      bodies: '$5::bytea',
      doneDueAt: '$6',
    });
    const [row] = await sql<{ seqs: number[]; added: number[] | null }>(
      `WITH drawn AS (SELECT ARRAY(SELECT nextval('message_seq_seq') FROM generate_series(1, ${inserts})) AS seqs),
         added AS (${insert} RETURNING seq), updated AS (${update}), done AS (${acknowledge}),
         removed AS (${remove})
       SELECT to_json(seqs) AS seqs, (SELECT json_agg(seq) FROM added) AS added FROM drawn`,
      parameters,
    );
    const added = new Set(row!.added);
    return row!.seqs.map((seq) => (added.has(seq) ? seq : undefined));
  }

  private enrol(): Promise<Session> {
    return (this.session ??= this.database.session().then(async (session) => {
      const owner = randomInt(1, 2 ** 31);
      await session.sql(`SELECT pg_advisory_lock(${OWNER_LOCKS}, ${owner})`).catch(async (error: unknown) => {
        await session.end();
        throw error;
      });
      this.owner = owner;
      return session;
    }));
  }

  /** A failed commit may have happened all the same. Going on as a new owner frees whatever it left in our name. */
  private async resign(error: unknown): Promise<never> {
    await this.endSession();
    throw error;
  }

  private async endSession(): Promise<void> {
    const { session } = this;
    this.session = undefined;
    this.isLeader = false;
    await session?.then((it) => it.end()).catch(() => undefined);
  }
}
