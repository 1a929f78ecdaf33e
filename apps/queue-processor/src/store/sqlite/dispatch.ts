import type { Sql } from '@evenkeel/database';
import { uniqueId } from '../../policy/ids';
import { depart, newSchedule, type Schedule } from '../../policy/schedule';
import { decode, split } from '../record';
import { TUNING, type Lease, type LeaseDeparture, type Settlement, type Step, type Terms, type Want } from '../store';
import { Claiming } from './claim';
import { Queues } from './queues';
import { Settling } from './settle';
import type { Clock } from './tables';

const NEVER = Number.MAX_SAFE_INTEGER;

/** The first time at which each thing is to be done. */
interface Agenda {
  due: number;
  deadline: number;
  keyExpiry: number;
  schedule: string | null;
}

const AGENDA = `schedule,
  coalesce((SELECT min(due) FROM queue WHERE due IS NOT NULL), ${NEVER}) AS due,
  coalesce((SELECT min(deadline) FROM lease), ${NEVER}) AS deadline,
  coalesce((SELECT min(expires) FROM idempotency), ${NEVER}) AS keyExpiry`;

async function takeOverExpired(sql: Sql, now: number, leaseMs: number): Promise<Lease[]> {
  const rows = await sql<{ id: string; queue: string; records: Buffer }>(
    `UPDATE lease SET id = ? || '.' || rowid, deadline = ?
     WHERE id IN (SELECT id FROM lease WHERE deadline <= ? LIMIT ${TUNING.expiries}) RETURNING id, queue, records`,
    [uniqueId(), now + leaseMs, now],
  );
  return rows.map(({ id, queue, records }) => ({
    id,
    queue,
    messages: split(records).map(decode),
    turn: 0,
    queueTurn: 0,
  }));
}

/** One step, inside a transaction. `removed` is how many messages left the backlog. */
export async function dispatch(
  sql: Sql,
  terms: Terms,
  clock: Clock,
  { settlements, wants, departures }: { settlements: Settlement[]; wants: Want[]; departures: LeaseDeparture[] },
): Promise<Step & { removed: number }> {
  const now = clock();
  const queues = new Queues(sql, terms.rules, now);
  const settling = new Settling(sql, queues, now);
  const departed = departures.map((it) => ({ ...it, at: clock(it.at) }));
  const settled = await settling.run(settlements, departed, terms.leaseMs);

  let agenda = (await sql<Agenda>(`SELECT ${AGENDA} FROM meta`))[0]!;
  if (agenda.keyExpiry <= now) {
    const expired = `SELECT key FROM idempotency WHERE expires <= ? LIMIT ${TUNING.chores}`;
    await sql(`DELETE FROM idempotency WHERE key IN (${expired})`, [now]);
  }
  const expired = agenda.deadline <= now ? await takeOverExpired(sql, now, terms.leaseMs) : [];

  const shared = agenda.schedule ? (JSON.parse(agenda.schedule) as Schedule) : newSchedule();
  for (const departure of departed) depart(shared, terms.intervalMs, departure.turn, departure);
  const claiming = new Claiming(sql, queues, terms, now, shared);
  // Nothing overtakes a message that is about to return, or a new queue that is still to be scheduled.
  const granted = await claiming.run(wants, expired.length > 0 ? 0 : agenda.due);
  const hasLeases = settled.length + departed.length + expired.length + granted.flat().length > 0;
  if (hasLeases || agenda.keyExpiry <= now) {
    const update = `UPDATE meta SET schedule = ?, clock = ? RETURNING ${AGENDA}`;
    agenda = (await sql<Agenda>(update, [JSON.stringify(shared), now]))[0]!;
  }

  const slot = shared.pacedAt + terms.intervalMs;
  const isBehind = claiming.unfinished || agenda.due <= now || agenda.keyExpiry <= now;
  const nextAt = isBehind ? now : Math.min(slot > now ? slot : agenda.due, agenda.deadline);
  return { settled, granted, expired, nextInMs: nextAt - now, pacedForMs: slot - now, removed: settling.removed };
}
