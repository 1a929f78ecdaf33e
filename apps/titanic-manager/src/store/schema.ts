import type { MigrationInterface, QueryRunner } from 'typeorm';

class CreateMessages1798761600000 implements MigrationInterface {
  readonly name = 'CreateMessages1798761600000';

  async up(runner: QueryRunner): Promise<void> {
    const isPostgres = runner.connection.options.type === 'postgres';
    // In SQLite only INTEGER makes the key the row's own number.
    await runner.query(`
      CREATE TABLE message (
        seq ${isPostgres ? 'bigserial' : 'INTEGER'} PRIMARY KEY,
        lane text NOT NULL,
        id text ${isPostgres ? 'COLLATE "C"' : ''},
        digest bigint,
        keeps_reply smallint NOT NULL,
        state text NOT NULL,
        owner integer NOT NULL,
        failures integer NOT NULL DEFAULT 0,
        deliveries integer NOT NULL DEFAULT 0,
        created_at bigint NOT NULL,
        due_at bigint NOT NULL,
        reason text
        ${isPostgres ? ', body bytea NOT NULL' : ''}
      )`);
    if (!isPostgres) {
      // SQLite writes a whole row again for any change, and does not give back the room of one that shrinks.
      await runner.query('CREATE TABLE content (seq INTEGER PRIMARY KEY, body blob NOT NULL)');
      await runner.query(
        'CREATE TRIGGER drop_content AFTER DELETE ON message BEGIN DELETE FROM content WHERE seq = old.seq; END',
      );
    }
    for (const index of [
      'UNIQUE INDEX message_id ON message (id, digest) WHERE id IS NOT NULL',
      `INDEX message_waiting ON message (lane, seq) WHERE state = 'waiting'`,
      `INDEX message_due ON message (state, due_at) WHERE state <> 'waiting'`,
      `INDEX message_set_aside ON message (state, seq) WHERE state = 'dead' OR state = 'unheard'`,
    ]) {
      await runner.query(`CREATE ${index}`);
    }
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE message');
    await runner.query('DROP TABLE IF EXISTS content');
  }
}

export const migrations = [CreateMessages1798761600000];

/** SQLite uses a partial index only for a query that repeats its condition, as this does for `message_due`. */
export const inStates = (...states: string[]): string =>
  `state <> 'waiting' AND state IN (${states.map((state) => `'${state}'`).join(', ')})`;

export const EXPIRING = inStates('done', 'replied', 'unheard');
