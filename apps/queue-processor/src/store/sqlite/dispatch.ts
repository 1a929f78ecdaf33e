import type { Sql } from '@evenkeel/database';
import { uniqueId } from '../../policy/ids';
import { depart, newSchedule, type Schedule } from '../../policy/schedule';
import { decode, split } from '../record';
import { TUNING, type Lease, type LeaseDeparture, type Settlement, type Step, type Terms, type Want } from '../store';
import { Claiming } from './claim';
import { Queues, rowsWhere } from './queues';
import { Settling } from './settle';

const NEVER = Number.MAX_SAFE_INTEGER;

/** The first time at which each thing is to be done. */
interface Agenda {
  due: number;
  deadline: number;
  keyExpiry: number;
}

const agendaAfter = (queues: number): string => `
  coalesce((SELECT due FROM queue WHERE due IS NOT NULL ORDER BY due LIMIT 1 OFFSET ${queues}), ${NEVER}) AS due,
  coalesce((SELECT min(deadline) FROM lease), ${NEVER}) AS deadline,
  coalesce((SELECT min(expires) FROM idempotency), ${NEVER}) AS keyExpiry`;

const NAMED_OR_DUE = `name IN (SELECT value FROM json_each(?1)
  UNION ALL SELECT name FROM (SELECT name FROM queue WHERE due <= ?2 ORDER BY due LIMIT ${TUNING.chores}))`;
const BEGIN_STEP = `SELECT schedule, ${rowsWhere(NAMED_OR_DUE)} AS rows, ${agendaAfter(TUNING.chores)} FROM meta`;
const READ_AGENDA = `SELECT ${agendaAfter(0)}`;
const END_STEP = `UPDATE meta SET schedule = ?, clock = ? RETURNING ${agendaAfter(0)}`;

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

/** One step, inside a transaction, with every time on the store's clock. `removed` is how many messages left the backlog. */
export async function dispatch(
  sql: Sql,
  terms: Terms,
  now: number,
  { settlements, wants, departures }: { settlements: Settlement[]; wants: Want[]; departures: LeaseDeparture[] },
): Promise<Step & { removed: number }> {
  const settling = await Settling.begin(sql, settlements, now, terms.leaseMs);
  const named = [...settling.queueNames, ...departures.filter((it) => it.queueTurn > 0).map((it) => it.queue)];
  type Found = Agenda & { schedule: string | null; rows: string };
  const found = (await sql<Found>(BEGIN_STEP, [JSON.stringify(named), now]))[0]!;
  const shared = found.schedule ? (JSON.parse(found.schedule) as Schedule) : newSchedule();
  const queues = new Queues(sql, terms.rules, now);
  queues.open(found.rows);

  for (const departure of departures) {
    depart(shared, terms.intervalMs, departure.turn, departure);
    const queue = queues.get(departure.queue);
    if (queue) depart(queue.state, queue.intervalMs, departure.queueTurn, departure);
  }
  const settled = await settling.finish(queues);
  if (found.keyExpiry <= now) {
    const expired = `SELECT key FROM idempotency WHERE expires <= ? LIMIT ${TUNING.chores}`;
    await sql(`DELETE FROM idempotency WHERE key IN (${expired})`, [now]);
  }
  const expired = found.deadline <= now ? await takeOverExpired(sql, now, terms.leaseMs) : [];

  const claiming = new Claiming(sql, queues, terms, now, shared);
  // Nothing overtakes a message that is about to return, or a new queue that is still to be filed.
  const granted = await claiming.run(wants, expired.length > 0 ? 0 : found.due);
  await queues.file();

  // A step that changes nothing writes nothing, and so needs no sync.
  const hasLeases = settled.length + departures.length + expired.length + granted.flat().length > 0;
  const ending = hasLeases ? sql<Agenda>(END_STEP, [JSON.stringify(shared), now]) : sql<Agenda>(READ_AGENDA);
  const { due, deadline, keyExpiry } = (await ending)[0]!;
  const slot = shared.pacedAt + terms.intervalMs;
  const isBehind = due <= now || keyExpiry <= now;
  const nextAt = isBehind ? now : Math.min(slot > now ? slot : due, deadline);
  const { isCutShort } = claiming;
  return {
    settled,
    granted,
    expired,
    isCutShort,
    nextInMs: nextAt - now,
    pacedForMs: slot - now,
    removed: settling.removed,
  };
}
