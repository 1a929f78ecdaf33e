import { formatPace } from '../policy/pace';
import { ruleOf, type Lane, type Rules } from '../policy/rules';
import type { QueueView } from '../store/store';

export interface QueueSummary {
  name: string;
  state: 'paused' | 'retrying' | 'delivering' | 'waiting' | 'empty';
  /** Waiting and in flight. */
  depth: number;
  inFlight: number;
  oldestAgeMs: number | null;
  /** What the paces allow. `null` when it is paused, or when only its receiver sets the speed. */
  timeToDrainMs: number | null;
  retryInMs?: number;
  lastFailure?: string;
  deliver: Lane;
  pace: string;
  concurrency: number;
  paused: boolean;
}

function stateOf({ state, waiting, now }: QueueView): QueueSummary['state'] {
  if (state.paused) return 'paused';
  if (state.leased > 0) return 'delivering';
  if (waiting === 0) return 'empty';
  return state.notBefore > now ? 'retrying' : 'waiting';
}

/** `undelivered` counts the messages of all queues, which share `sharedIntervalMs`. */
export function summaryOf(view: QueueView, rules: Rules, sharedIntervalMs: number, undelivered: number): QueueSummary {
  const { name, state, waiting, now } = view;
  const rule = ruleOf(rules, name);
  const { intervalMs = rule.intervalMs, concurrency = rule.concurrency, paused = false } = state;
  const arrivedAt = state.leased > 0 ? state.leasedArrivedAt : view.arrivedAt;
  const retryInMs = Math.max(0, Math.round(state.notBefore - now));

  // Under the shared pace, its last message waits for all that arrived before it.
  const ahead = Math.max(waiting, undelivered - view.arrivalsSince);
  const pacedMs = Math.round(Math.max(retryInMs + waiting * intervalMs, ahead * sharedIntervalMs));
  const isKnown = !paused && intervalMs + sharedIntervalMs > 0;
  return {
    name,
    state: stateOf(view),
    depth: waiting + state.leased,
    inFlight: state.leased,
    oldestAgeMs: arrivedAt === undefined ? null : Math.max(0, Math.round(now - arrivedAt)),
    timeToDrainMs: waiting === 0 ? 0 : isKnown ? pacedMs : null,
    retryInMs: retryInMs || undefined,
    lastFailure: state.lastFailure,
    deliver: rule.lane,
    pace: formatPace(intervalMs),
    concurrency,
    paused,
  };
}
