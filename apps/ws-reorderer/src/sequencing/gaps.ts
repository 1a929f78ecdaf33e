import type { Held } from './held';
import type { Message, Rules } from './message';
import { distance, type Sequence } from './sequence';

/** How many messages make a thing believable: a jump, a stream's progress, a connection's numbering. */
export const WITNESSES = 3;
/** A message this close to the position is early, never a rogue. */
const NEAR = 16;
/** Among more held messages than this, looking for lonely ones costs too much. They are found when their turn comes. */
const CROWD = 256;

export interface Progress {
  position: Sequence;
  /** How often, and when last, a message came that was next. Skips do not count. */
  advances: number;
  advancedMs: number;
}

/** Whether moving on to this message would be a jump that too few others confirm. */
export function isBlindJump(message: Message, position: Sequence, held: Held, { maxJump }: Rules): boolean {
  const hole = distance(position, message.previous);
  return hole > maxJump && !held.surrounds(message, Math.min(hole / 2, maxJump), WITNESSES);
}

/** What to do about a held message, and the hole before it. */
export function verdictOn(
  message: Message,
  { position, advances, advancedMs }: Progress,
  held: Held,
  rules: Rules,
  nowMs: number,
): 'wait' | 'skip' | 'rogue' {
  const { order, settleMs, gapTimeoutMs, maxJump } = rules;
  const waitedMs = nowMs - message.arrival.atMs;
  const overdue = waitedMs >= gapTimeoutMs;
  if (!overdue && waitedMs < settleMs) return 'wait';

  const advancesSince = advances - message.advances;
  if (held.size <= CROWD && isBlindJump(message, position, held, rules)) {
    return overdue || advancesSince > 0 ? 'rogue' : 'wait';
  }
  if (order === 'sparse') return waitedMs >= settleMs ? 'skip' : 'wait';
  if (!overdue) return 'wait';

  const advancing = advancesSince >= WITNESSES && nowMs - advancedMs < gapTimeoutMs / 2;
  if (!advancing) return 'skip';
  const hole = distance(position, message.previous);
  const lonely = hole > NEAR && held.size <= CROWD && !held.surrounds(message, hole / 2, WITNESSES);
  return lonely || hole > maxJump ? 'rogue' : 'wait';
}
