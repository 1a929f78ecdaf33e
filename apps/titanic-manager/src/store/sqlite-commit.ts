import { bodyIn, commitStatements, insertedRows, mayUpdate, type CommitTerms } from './commit';

// Each statement waits twice for a busy event loop, so a whole commit is one insert into a view, whose triggers do it.

export const elements = (array: string): string => `jsonb_each(${array})`;

const IS_IN_RUN = 'seq BETWEEN new.first AND new.last';
const BODY = bodyIn('new.bodies');

const terms: CommitTerms = {
  owner: 0,
  elements,
  firstElement: `jsonb_extract(value, '$[0]')`,
  seq: 'new.first_seq + run.start + key',
  inserts: 'new.inserts',
  updates: 'new.updates',
  isDone: IS_IN_RUN,
  isRemoved: IS_IN_RUN,
  doneDueAt: 'new.due',
};
const { insert, update, acknowledge, remove } = commitStatements(terms);

const view = (name: string, ...columns: string[]): string =>
  `VIEW ${name} (${columns.join()}) AS VALUES (${columns.map(() => 0).join()})`;

/** It is skipped when its column is empty. The parts touch different rows, so their order does not matter. */
const part = (column: string, ...statements: string[]): string =>
  `TRIGGER ${column} INSTEAD OF INSERT ON commits WHEN new.${column} <> jsonb('[]') BEGIN ${statements.join(';')}; END`;

/** A part whose statements are run for each run of seqs, which SQLite then walks without a search for each row. */
const partInRuns = (column: string, ...statements: string[]): string[] => [
  view(`${column}_runs`, 'first', 'last', 'due'),
  `TRIGGER ${column}_run INSTEAD OF INSERT ON ${column}_runs BEGIN ${statements.join(';')}; END`,
  part(column, `INSERT INTO ${column}_runs SELECT value ->> 0, value ->> 1, new.due FROM ${elements(`new.${column}`)}`),
];

export const COMMIT_DEFINITIONS = [
  view('commits', 'inserts', 'updates', 'done', 'removed', 'bodies', 'due', 'first_seq', 'count'),
  part(
    'inserts',
    insert,
    `INSERT INTO content SELECT ${terms.seq}, ${BODY} FROM ${insertedRows(terms)}
     WHERE changes() = new.count OR EXISTS (SELECT 1 FROM message WHERE seq = ${terms.seq})`,
  ),
  part(
    'updates',
    `REPLACE INTO content SELECT seq, ${BODY} FROM ${elements(terms.updates)} CROSS JOIN message
     WHERE value ->> 0 IS NOT NULL AND ${mayUpdate(terms)}`,
    update,
  ),
  ...partInRuns('done', `DELETE FROM content WHERE ${IS_IN_RUN}`, acknowledge),
  ...partInRuns('removed', remove),
];

/**
 * Takes the `CommitParameters`, the first new seq and the number of inserts. Those that were no repeats come back as
 * one row of text, since an object for each would cost as much as storing it.
 */
export const COMMIT = `
  INSERT INTO commits VALUES (jsonb(?1), jsonb(?2), jsonb(?3), jsonb(?4), ?5, ?6, CAST(?7 AS integer), ?8)
  RETURNING (SELECT json_group_array(seq - ?7) FROM message WHERE seq >= ?7) AS added`;
