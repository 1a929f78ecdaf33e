import type { Message } from '../core/message';

/**
 * A commit's rows as parameters of one statement. Their fields are JSON arrays and their bodies lie end to end, since
 * binding each value by itself would cost more than storing it.
 */
export type CommitParameters = [
  inserts: string,
  updates: string,
  removed: string,
  bodies: Buffer,
  done: string,
  doneDueAt: number,
];

/** What differs between the engines in the statements of a commit. All are SQL. */
export interface CommitTerms {
  owner: number;
  /** The number of an inserted row. */
  seq: string;
  /** Tables that list these parameters' elements in a column named `value`. */
  inserts: string;
  updates: string;
  bodies: string;
  isRemoved: string;
  isDone: string;
  doneDueAt: string;
}

export function commitParameters(inserts: Message[], changes: Message[]): CommitParameters {
  // SQLite takes an empty blob for NULL, hence the byte in front.
  const bodies: Buffer[] = [Buffer.alloc(1)];
  let end = 1;
  const place = ({ body }: Message): number => {
    if (body.length > 0) bodies.push(body);
    end += body.length;
    return end - body.length + 1;
  };
  const inserted = inserts.map((it) => {
    const { lane, id, digest, keepsReply, state, createdAt, dueAt, reason, body } = it;
    return [lane.key, id, digest, Number(keepsReply), state, createdAt, dueAt, reason, place(it), body.length];
  });
  const updated: unknown[] = [];
  const removed: number[] = [];
  const done: number[] = [];
  let doneDueAt = 0;
  for (const it of changes) {
    const { seq, state, failures, deliveries, dueAt, reason, body } = it;
    if (state === 'removed') {
      removed.push(seq);
    } else if (state === 'done' && failures === 0 && deliveries === 1 && reason === null && body.length === 0) {
      done.push(seq);
      doneDueAt = Math.max(doneDueAt, dueAt);
    } else {
      updated.push([
        seq,
        state,
        failures,
        deliveries,
        dueAt,
        reason,
        ...(it.isFinished ? [place(it), body.length] : []),
      ]);
    }
  }
  return [
    JSON.stringify(inserted),
    JSON.stringify(updated),
    JSON.stringify(removed),
    Buffer.concat(bodies, end),
    JSON.stringify(done),
    doneDueAt,
  ];
}

export function commitStatements(terms: CommitTerms): Record<'insert' | 'update' | 'acknowledge' | 'remove', string> {
  const whole = (index: number): string => `CAST(value ->> ${index} AS bigint)`;
  const body = (index: number): string =>
    `substr(${terms.bodies}, CAST(value ->> ${index} AS integer), CAST(value ->> ${index + 1} AS integer))`;
  return {
    insert: `
      INSERT INTO message (seq, owner, lane, id, digest, keeps_reply, state, created_at, due_at, reason, body)
      SELECT ${terms.seq}, ${terms.owner}, value ->> 0, value ->> 1, ${whole(2)}, ${whole(3)}, value ->> 4, ${whole(5)},
        ${whole(6)}, value ->> 7, ${body(8)}
      FROM ${terms.inserts} WHERE true
      ON CONFLICT DO NOTHING`,
    // Anybody may finish a message, and the first to do so wins. Only its holder may change it otherwise.
    update: `
      UPDATE message SET state = value ->> 1, failures = ${whole(2)}, deliveries = ${whole(3)}, due_at = ${whole(4)},
        reason = value ->> 5, body = coalesce(${body(6)}, body)
      FROM ${terms.updates}
      WHERE seq = ${whole(0)} AND CASE value ->> 1
        WHEN 'done' THEN state <> 'done'
        WHEN 'replied' THEN state NOT IN ('done', 'replied')
        ELSE owner = ${terms.owner} AND state IN ('held', 'leased')
      END`,
    // Work that is done at its first attempt is nearly every update, and constants take two thirds of the time.
    acknowledge: `
      UPDATE message SET state = 'done', deliveries = 1, due_at = ${terms.doneDueAt}, body = substr(${terms.bodies}, 1, 0)
      WHERE ${terms.isDone} AND state <> 'done'`,
    remove: `DELETE FROM message WHERE ${terms.isRemoved}`,
  };
}
