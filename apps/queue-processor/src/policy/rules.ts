import type { Settings } from '../settings';

/** The queues of a lane are delivered the same way. */
export type Lane = 'print' | 'webhook' | 'pull';

/** What a store needs to know of a queue. */
export interface Rule {
  lane: Lane;
  intervalMs: number;
  concurrency: number;
}

export interface Endpoint {
  url: string;
  headers: [name: string, value: string][];
  secrets: Buffer[];
}

/** A value for each queue. `parts` are a pattern's text around its stars, and the last pattern matches every name. */
export interface ByName<Value> {
  named: Record<string, Value>;
  patterns: (Value & { parts: string[] })[];
}

export type Rules = ByName<Rule>;

type Entry = NonNullable<Settings['queues']>[string];

function matches(parts: string[], name: string): boolean {
  const [first, last] = [parts[0]!, parts.at(-1)!];
  let from = first.length;
  for (const part of parts.slice(1, -1)) {
    const at = name.indexOf(part, from);
    if (at < 0) return false;
    from = at + part.length;
  }
  return name.startsWith(first) && name.endsWith(last) && name.length - last.length >= from;
}

/** A queue's own name wins, and then the longest pattern. */
export function ruleOf<Value>({ named, patterns }: ByName<Value>, name: string): Value {
  return Object.hasOwn(named, name) ? named[name]! : patterns.find(({ parts }) => matches(parts, name))!;
}

function byName<Value>({ queues = {} }: Settings, read: (entry: Entry) => Value): ByName<Value> {
  const entries = Object.entries(queues).sort(([a], [b]) => b.length - a.length);
  const patterns: [string, Entry][] = [...entries.filter(([name]) => name.includes('*')), ['*', {}]];
  return {
    named: Object.fromEntries(entries.filter(([name]) => !name.includes('*')).map(([name, it]) => [name, read(it)])),
    patterns: patterns.map(([pattern, entry]) => ({ ...read(entry), parts: pattern.split(/\*+/) })),
  };
}

export const rulesOf = (settings: Settings): Rules =>
  byName(settings, ({ deliver = settings.deliver, pace = settings.queuePace, concurrency = settings.concurrency }) => ({
    lane: deliver === 'print' || deliver === 'pull' ? deliver : 'webhook',
    intervalMs: pace,
    concurrency,
  }));

/** For the queues of the webhook lane. Kept apart from the rules, since no store should see a secret. */
export const endpointsOf = (settings: Settings): ByName<Endpoint> =>
  byName(settings, (entry) => ({
    url: entry.deliver ?? settings.deliver,
    headers: entry['webhook-header'] ?? settings.webhookHeader,
    secrets: entry['webhook-secret'] ?? settings.webhookSecret,
  }));

export const usesLane = ({ named, patterns }: Rules, lane: Lane): boolean =>
  [...Object.values(named), ...patterns].some((rule) => rule.lane === lane);
