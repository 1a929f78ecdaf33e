import { precedes, type Held } from './held';
import type { Message, Rules } from './message';
import { distance, type Sequence } from './sequence';

/** How many messages make a thing believable: a jump, a stream's progress, a connection's numbering. */
export const WITNESSES = 3;
/** A message this close to the position is early, never a rogue. */
const NEAR = 16;
/** Among more held messages than this, looking for lonely ones costs too much. They are found when their turn comes. */
const CROWD = 256;
/** Numbers such as timestamps take steps longer than `--max-jump` as a matter of course. */
const STRIDES_PER_JUMP = 100;

export interface Progress {
  position: Sequence;
  /** How often, and when last, a message came that was next. Skips do not count. */
  advances: number;
  advancedMs: number;
  /** The most numbers that one message has passed over. */
  stride: number;
}

const longestJump = ({ stride }: Progress, { maxJump }: Rules): number => Math.max(maxJump, STRIDES_PER_JUMP * stride);

/** Whether moving on to this message would be a jump that too few others confirm. */
export function isBlindJump(message: Message, progress: Progress, held: Held, rules: Rules): boolean {
  const [hole, maxJump] = [distance(progress.position, message.previous), longestJump(progress, rules)];
  return hole > maxJump && !held.surrounds(message, Math.min(hole / 2, maxJump), WITNESSES);
}

/**
 * Whether an overdue message is alone out there while the feed goes on below it. That shows a rogue even where losses
 * keep the position itself from advancing.
 */
function isOutlier(message: Message, progress: Progress, held: Held, rules: Rules, nowMs: number): boolean {
  const hole = distance(progress.position, message.previous);
  if (rules.order === 'sparse' || hole <= NEAR * (1 + progress.stride)) return false;
  if (held.surrounds(message, hole / 2, WITNESSES)) return false;
  const sinceMs = nowMs - rules.gapTimeoutMs / 2;
  const recent = held.values().filter((it) => it.arrival.atMs > sinceMs && it.sequence < message.sequence);
  return recent.length >= WITNESSES;
}

/** What to do about a held message, and the hole before it. */
function verdictOn(
  message: Message,
  progress: Progress,
  held: Held,
  rules: Rules,
  nowMs: number,
): 'wait' | 'skip' | 'rogue' {
  const { position, advances, advancedMs } = progress;
  const { order, settleMs, gapTimeoutMs } = rules;
  const waitedMs = nowMs - message.arrival.atMs;
  const overdue = waitedMs >= gapTimeoutMs;
  if (!overdue && waitedMs < settleMs) return 'wait';

  const advancesSince = advances - message.advances;
  if (held.size <= CROWD && isBlindJump(message, progress, held, rules)) {
    return overdue || advancesSince > 0 ? 'rogue' : 'wait';
  }
  if (order === 'sparse') return waitedMs >= settleMs ? 'skip' : 'wait';
  if (!overdue) return 'wait';

  const advancing = advancesSince >= WITNESSES && nowMs - advancedMs < gapTimeoutMs / 2;
  if (!advancing) return 'skip';
  const hole = distance(position, message.previous);
  const lonely = hole > NEAR && held.size <= CROWD && !held.surrounds(message, hole / 2, WITNESSES);
  return lonely || hole > longestJump(progress, rules) ? 'rogue' : 'wait';
}

/** Takes the rogues out of what is held, and names the highest message that is to wait no longer. */
export function sift(
  progress: Progress,
  held: Held,
  rules: Rules,
  nowMs: number,
): { rogues: Message[]; last?: Message } {
  const suspects = new Set<Message>();
  let last: Message | undefined;
  for (const message of held.values()) {
    const verdict = verdictOn(message, progress, held, rules, nowMs);
    if (verdict === 'rogue') suspects.add(message);
    else if (verdict === 'skip' && (!last || precedes(last, message))) last = message;
  }
  if (last && isOutlier(last, progress, held, rules, nowMs)) suspects.add(last);
  const rogues = suspects.size > 0 ? held.remove((it) => suspects.has(it)) : [];
  if (!last || !suspects.has(last)) return { rogues, last };
  const rest = sift(progress, held, rules, nowMs);
  return { rogues: rogues.concat(rest.rogues), last: rest.last };
}
