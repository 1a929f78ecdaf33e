import type { Sql } from '@evenkeel/database';
import { EXPIRING, inStates } from '../store/schema';

export interface Findings {
  /** The seqs of deliveries that are past their deadline. */
  overdue: number[];
  retriesAreDue: boolean;
  rowsHaveExpired: boolean;
  /** The lanes with waiting rows, which another manager may have put there. */
  waiting: { lane: string }[];
}

/** Hops from lane to lane in the index, so its cost does not grow with the backlog. */
const WAITING_LANES = `
  WITH RECURSIVE hop (lane) AS (
    SELECT min(lane) FROM message WHERE state = 'waiting'
    UNION ALL
    SELECT (SELECT min(lane) FROM message WHERE state = 'waiting' AND lane > hop.lane) FROM hop WHERE lane IS NOT NULL
  )
  SELECT lane FROM hop WHERE lane IS NOT NULL`;

export async function inspect(sql: Sql, now: number, isShared: boolean): Promise<Findings> {
  const due = (finding: string, states: string, limit: number): string => `
    SELECT '${finding}' AS finding, seq FROM (
      SELECT seq FROM message WHERE ${states} AND due_at <= $1 ORDER BY state, due_at LIMIT ${limit}
    ) AS due`;
  const rows = await sql<{ finding: string; seq: number }>(
    [
      due('overdue', inStates('leased'), 10_000),
      due('retry', inStates('delayed'), 1),
      due('expired', EXPIRING, 1),
    ].join(' UNION ALL '),
    [now],
  );
  return {
    overdue: rows.filter(({ finding }) => finding === 'overdue').map(({ seq }) => seq),
    retriesAreDue: rows.some(({ finding }) => finding === 'retry'),
    rowsHaveExpired: rows.some(({ finding }) => finding === 'expired'),
    waiting: isShared ? await sql(WAITING_LANES) : [],
  };
}
