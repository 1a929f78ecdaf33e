// How a pace is kept, by the store as a whole and by each queue. store/redis/schedule.lua does the same.
//
// Deliveries take turns, one interval apart. Within a round of a second's turns a little lateness is made up, which
// keeps the rate exact. As the round ends, the schedule moves back by its worst lateness. So each delivery is a full
// round, less its slack, after its counterpart in the round before. With no slack, no second holds more than the pace.

export const TIMING = {
  /** Timers are coarse, so this much lateness is made up. */
  catchUpMs: 20,
  /** Later than this is an outage or a restart, of which nothing is made up. */
  outageMs: 250,
  roundMs: 1000,
};

export interface Schedule {
  /** Deliveries so far. */
  turns: number;
  /** The slot of the last one. */
  pacedAt: number;
  /** Where that slot would be had no lateness been made up. */
  wentAt: number;
}

/** Leased messages have gone out. */
export interface Departure {
  at: number;
  messages: number;
  /** Lateness that is made up for good, and not only within the round. Below zero, it is a margin between rounds. */
  slackMs: number;
}

export const newSchedule = (): Schedule => ({ turns: 0, pacedAt: 0, wentAt: 0 });

/** Less a hair, since 1000 / (1000 / n) can come out above n. */
const turnsPerRound = (intervalMs: number): number => Math.ceil(TIMING.roundMs / intervalMs - 1e-9);

/** The most turns that can be taken at once. */
export const burst = (intervalMs: number): number => Math.floor(TIMING.catchUpMs / intervalMs) + 1;

/** Gives a delivery made `now` its slot. None lies before its message could go (`readyAt`), so idle time earns no burst. */
export function takeTurn(schedule: Schedule, intervalMs: number, readyAt: number, now: number): number {
  const due = schedule.pacedAt + intervalMs;
  const slot = now - due > TIMING.outageMs ? now : Math.max(due, now - TIMING.catchUpMs, Math.min(readyAt, now));
  schedule.turns++;
  schedule.wentAt = Math.max(schedule.wentAt + intervalMs, slot);
  schedule.pacedAt = schedule.turns % turnsPerRound(intervalMs) === 0 ? schedule.wentAt : slot;
  return slot;
}

/** Learns when the messages from `turn` on really went. */
export function depart(schedule: Schedule, intervalMs: number, turn: number, departure: Departure): void {
  if (turn === 0 || intervalMs === 0) return;
  const { at, messages, slackMs } = departure;
  // Messages that others have overtaken delay the schedule by no more than their own turns.
  const wentAt = Math.min(
    at + (schedule.turns - turn) * intervalMs,
    Math.max(schedule.wentAt, at) + messages * intervalMs,
    at + TIMING.roundMs,
  );
  const isRoundOver = turn <= schedule.turns - (schedule.turns % turnsPerRound(intervalMs));
  schedule.wentAt = Math.max(schedule.wentAt, wentAt - slackMs);
  schedule.pacedAt = Math.max(schedule.pacedAt, wentAt - (isRoundOver ? slackMs : TIMING.catchUpMs));
}
