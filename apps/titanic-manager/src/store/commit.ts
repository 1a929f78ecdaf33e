import type { Message } from '../core/message';

/**
 * A commit's rows as parameters of one statement. Their fields are JSON arrays and their bodies lie end to end, since
 * binding each value by itself would cost more than storing it. What neighbouring rows share is said once.
 */
export type CommitParameters = [
  inserts: string,
  updates: string,
  /** These two list runs of seqs, each as its first and its last. */
  done: string,
  removed: string,
  bodies: Buffer,
  doneDueAt: number,
];

/** What differs between the engines in the statements of a commit. All are SQL. */
export interface CommitTerms {
  owner: number;
  /** A table that lists a JSON array in a column named `value`. */
  elements: (array: string) => string;
  /** Takes the first element out of the array in `value`, and keeps it as JSON. */
  firstElement: string;
  /** The number of an inserted row, from its place among the elements of its run and `run.start`. */
  seq: string;
  inserts: string;
  updates: string;
  /** Only for an engine that keeps a body in its message's row. */
  bodies?: string;
  isDone: string;
  isRemoved: string;
  doneDueAt: string;
}

/** Work that is done at its first attempt is nearly every update, and needs only its `seq` to be told. */
const isPlainlyDone = ({ state, failures, deliveries, reason, body }: Message): boolean =>
  state === 'done' && failures === 0 && deliveries === 1 && reason === null && body.length === 0;

const areAlike = (a: Message, b: Message): boolean =>
  a.lane === b.lane &&
  a.state === b.state &&
  a.keepsReply === b.keepsReply &&
  a.createdAt === b.createdAt &&
  a.dueAt === b.dueAt &&
  a.reason === b.reason;

function runsOf(seqs: number[]): string {
  const runs: [first: number, last: number][] = [];
  for (const seq of Float64Array.from(seqs).sort()) {
    const run = runs.at(-1);
    if (run?.[1] === seq - 1) run[1] = seq;
    else runs.push([seq, seq]);
  }
  return JSON.stringify(runs);
}

export function commitParameters(inserts: Message[], changes: Message[]): CommitParameters {
  // SQLite takes an empty blob for NULL, hence the byte in front.
  const bodies: Buffer[] = [Buffer.alloc(1)];
  let end = 1;
  const place = (body: Buffer): number => {
    if (body.length > 0) bodies.push(body);
    end += body.length;
    return end - body.length + 1;
  };

  const inserted: unknown[] = [];
  let run: unknown[] = [];
  inserts.forEach((it, index) => {
    if (index === 0 || !areAlike(it, inserts[index - 1]!))
      inserted.push([
        (run = []),
        index,
        it.lane.key,
        it.state,
        Number(it.keepsReply),
        it.createdAt,
        it.dueAt,
        it.reason,
      ]);
    run.push([place(it.body), it.body.length, it.id, it.digest]);
  });

  const updated: unknown[] = [];
  const done: number[] = [];
  const removed: number[] = [];
  let doneDueAt = 0;
  for (const it of changes) {
    const { seq, state, failures, deliveries, dueAt, reason, body } = it;
    if (state === 'removed') {
      removed.push(seq);
    } else if (isPlainlyDone(it)) {
      done.push(seq);
      doneDueAt = Math.max(doneDueAt, dueAt);
    } else {
      updated.push([it.isFinished ? place(body) : null, body.length, state, seq, failures, deliveries, dueAt, reason]);
    }
  }
  const packed = Buffer.concat(bodies, end);
  return [JSON.stringify(inserted), JSON.stringify(updated), runsOf(done), runsOf(removed), packed, doneDueAt];
}

const whole = (index: number): string => `CAST(value ->> ${index} AS bigint)`;

/** The body of an insert, or of an update that finishes its message. */
export const bodyIn = (bodies: string): string =>
  `substr(${bodies}, CAST(value ->> 0 AS integer), CAST(value ->> 1 AS integer))`;

/** Joins each insert to its `run`. The limit keeps an engine from reading a run's fields again for each row. */
export const insertedRows = ({ elements, firstElement, inserts }: CommitTerms): string => `
  (SELECT ${firstElement} AS members, ${whole(1)} AS start, value ->> 2 AS lane, value ->> 3 AS state,
     ${whole(4)} AS keeps_reply, ${whole(5)} AS created_at, ${whole(6)} AS due_at, value ->> 7 AS reason
   FROM ${elements(inserts)} LIMIT 1000000000) AS run
  CROSS JOIN ${elements('run.members')}`;

/** Joins an update to its row. Anybody may finish a message, and the first wins. Only its holder may do anything else. */
export const mayUpdate = ({ owner }: CommitTerms): string => `
  seq = ${whole(3)} AND CASE value ->> 2
    WHEN 'done' THEN state <> 'done'
    WHEN 'replied' THEN state NOT IN ('done', 'replied')
    ELSE owner = ${owner} AND state IN ('held', 'leased')
  END`;

export function commitStatements(terms: CommitTerms): Record<'insert' | 'update' | 'acknowledge' | 'remove', string> {
  const { bodies } = terms;
  return {
    insert: `
      INSERT INTO message (
        seq, owner, id, digest, lane, state, keeps_reply, created_at, due_at, reason ${bodies ? ', body' : ''}
      )
      SELECT ${terms.seq}, ${terms.owner}, value ->> 2, ${whole(3)}, lane, state, keeps_reply, created_at, due_at, reason
        ${bodies ? `, ${bodyIn(bodies)}` : ''}
      FROM ${insertedRows(terms)} WHERE true
      ON CONFLICT DO NOTHING`,
    update: `
      UPDATE message SET state = value ->> 2, failures = ${whole(4)}, deliveries = ${whole(5)}, due_at = ${whole(6)},
        reason = value ->> 7 ${bodies ? `, body = coalesce(${bodyIn(bodies)}, body)` : ''}
      FROM ${terms.elements(terms.updates)} WHERE ${mayUpdate(terms)}`,
    acknowledge: `
      UPDATE message SET state = 'done', deliveries = 1, reason = NULL, due_at = ${terms.doneDueAt}
        ${bodies ? `, body = ''` : ''}
      WHERE ${terms.isDone} AND state <> 'done'`,
    remove: `DELETE FROM message WHERE ${terms.isRemoved}`,
  };
}
