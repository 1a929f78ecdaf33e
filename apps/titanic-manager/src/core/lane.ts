import { MinHeap } from '@evenkeel/heap';
import type { RetryPolicy } from '@evenkeel/retry';
import { Health } from './health';
import type { Message } from './message';
import { Pool } from './worker';

/**
 * - `service`: Majordomo and HTTP requests. `flow`: DigitalPy's work. `malformed`: what came as work and is none.
 * - `topic`: published frames that need an acknowledgement. `publish`: all other published frames.
 */
export type Kind = 'service' | 'flow' | 'malformed' | 'topic' | 'publish';

export interface Policy extends RetryPolicy {
  ackTimeoutMs: number;
}

export const MAX_LANES = 10_000;

export function parseKey(key: string): { kind: Kind; name: string } {
  const colon = key.indexOf(':');
  return { kind: key.slice(0, colon) as Kind, name: key.slice(colon + 1) };
}

const oldest = (a: Message, b: Message): boolean => a.rank < b.rank || (a.rank === b.rank && a.seq > b.seq);
const leastTried = (a: Message, b: Message): boolean =>
  a.deliveries < b.deliveries || (a.deliveries === b.deliveries && oldest(a, b));

/** The messages of one service, flow or topic: the first few in memory, and counts of the rest. */
export class Lane {
  /** Its name in the store. */
  readonly key: string;
  readonly health = new Health();
  /** Committed rows. `open` ones are neither finished nor set aside. */
  readonly stored = { open: 0, dead: 0, unheard: 0 };
  /** On their way into the store. */
  arriving = 0;
  inFlight = 0;
  /** Those of `inFlight` that have a lease, but have not yet left. */
  unsent = 0;
  /** In memory, behind another message with their id. */
  parked = 0;
  readyBytes = 0;
  newestRank = 0;
  /** Deliveries of late: it is halved as time passes. */
  pace = 0;
  /** The store may have messages that wait. `older` ones belong before those in memory. */
  behind: 'no' | 'newer' | 'older' = 'no';

  private ready = new MinHeap(oldest);

  constructor(
    readonly kind: Kind,
    readonly name: string,
    readonly policy: Policy,
    readonly pool: Pool,
  ) {
    this.key = `${kind}:${name}`;
  }

  get readyCount(): number {
    return this.ready.size;
  }

  /** DigitalPy's acknowledgements name only an id, so only one delivery of an id may await one. */
  get isGated(): boolean {
    return this.kind === 'flow' || this.kind === 'topic';
  }

  push(message: Message): void {
    this.ready.push(message);
    this.readyBytes += message.body.length;
    this.newestRank = Math.max(this.newestRank, message.rank);
    this.pool.activeLanes.add(this);
  }

  peek(): Message | undefined {
    while (this.ready.peek()?.isFinished) this.pop();
    return this.ready.peek();
  }

  pop(): void {
    const { body } = this.ready.pop()!;
    // A message that finished while in line has given up its body, so the sum starts afresh when it can.
    this.readyBytes = this.ready.size === 0 ? 0 : this.readyBytes - body.length;
  }

  takeAll(): Message[] {
    const messages = this.ready.values().filter((message) => !message.isFinished);
    this.ready = new MinHeap(this.health.isProbing ? leastTried : oldest);
    this.readyBytes = 0;
    return messages;
  }

  /** Call it when probing begins or ends. */
  reorder(): void {
    for (const message of this.takeAll()) this.push(message);
  }
}

export class Lanes {
  readonly byKey = new Map<string, Lane>();
  /** Each service has workers of its own. The lanes of any other kind share theirs. */
  readonly pools = { flow: new Pool(), malformed: new Pool(), topic: new Pool(), publish: new Pool() };

  private lastFound: Lane | undefined;

  constructor(private readonly policyOf: (kind: Kind, name: string) => Policy) {}

  find(kind: Kind, name: string): Lane | undefined {
    // Messages come in runs for one lane, and its key is then not built and hashed for each.
    const { lastFound } = this;
    if (lastFound?.name === name && lastFound.kind === kind) return lastFound;
    return (this.lastFound = this.byKey.get(`${kind}:${name}`));
  }

  /** For a name from outside: `undefined` when it is new and there are too many. */
  admit(kind: Kind, name: string): Lane | undefined {
    return this.find(kind, name) ?? (this.byKey.size < MAX_LANES ? this.ofKey(`${kind}:${name}`) : undefined);
  }

  ofKey(key: string): Lane {
    let lane = this.byKey.get(key);
    if (lane) return lane;
    const { kind, name } = parseKey(key);
    lane = new Lane(kind, name, this.policyOf(kind, name), kind === 'service' ? new Pool() : this.pools[kind]);
    lane.pool.lanes.add(lane);
    this.byKey.set(key, lane);
    return lane;
  }

  /** Makes room for new names by dropping the lanes that hold nothing, once there are many. */
  prune(): void {
    if (this.byKey.size < MAX_LANES / 10) return;
    this.lastFound = undefined;
    for (const lane of this.byKey.values()) {
      const { stored, pool } = lane;
      const messages = stored.open + stored.dead + stored.unheard + lane.arriving + lane.readyCount + lane.inFlight;
      if (messages > 0 || (lane.kind === 'service' && pool.workers.length > 0)) continue;
      this.byKey.delete(lane.key);
      pool.lanes.delete(lane);
    }
  }
}
