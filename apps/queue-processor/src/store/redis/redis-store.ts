import { RedisUnavailable, type RedisArgument, type RedisConnection } from '@evenkeel/redis';
import { uniqueId } from '../../policy/ids';
import { decode, encode, split, type Message, type NewMessage } from '../record';
import {
  TUNING,
  type Appended,
  type DeadLetter,
  type Lease,
  type LeaseDeparture,
  type QueueChange,
  type QueueView,
  type Settlement,
  type Step,
  type Store,
  type Terms,
  type Totals,
  type Want,
} from '../store';
import append from './append.lua';
import claim from './claim.lua';
import dispatch from './dispatch.lua';
import edit from './edit.lua';
import inspect from './inspect.lua';
import prelude from './prelude.lua';
import queue from './queue.lua';
import schedule from './schedule.lua';
import settle from './settle.lua';

const APPEND = prelude + append;
const DISPATCH = prelude + schedule + queue + settle + claim + dispatch;
const EDIT = prelude + edit;
const INSPECT = prelude + inspect;

const REFILE_EVERY_MS = 30_000;
const MAX_LOST_STEPS = 100;
const EXPIRED = -1;

type Granted = [want: number, id: Buffer, queue: Buffer, records: Buffer, turn: number, queueTurn: number];

const json = <Value>(reply: Buffer): Value => JSON.parse(reply.toString()) as Value;

/** One store, under one hash tag. Each step is a Lua script; prelude.lua lists the keys. */
export class RedisStore implements Store {
  readonly metaKey: string;
  /** Why this Redis must not be used, though it answers. */
  refusal: string | undefined;
  warning: string | undefined;

  private readonly instance = uniqueId();
  private readonly constants: string[];
  private lostSteps: string[] = [];
  private refiledAt = -Infinity;
  private changed = (): void => undefined;

  constructor(
    private readonly redis: RedisConnection,
    readonly base: string,
    private readonly terms: Terms,
  ) {
    this.metaKey = `${base}meta`;
    this.constants = [JSON.stringify(terms.rules), JSON.stringify(TUNING)];
  }

  get whyAway(): string | undefined {
    return this.redis.whyAway ?? this.refusal;
  }

  onChange(listener: () => void): void {
    this.changed = listener;
  }

  /** Takes what is published on the store's channel, or nothing when some of that may have been missed. */
  hear(instance?: string): void {
    if (instance !== this.instance) this.changed();
  }

  async append(batches: NewMessage[][]): Promise<Appended[]> {
    const { maxBacklog, idempotencyMs } = this.terms;
    const messages = batches.flat();
    const input = {
      sizes: batches.map((batch) => batch.length),
      queues: messages.map((it) => it.queue),
      keys: messages.some((it) => it.idempotencyKey) ? messages.map((it) => it.idempotencyKey ?? '') : undefined,
      maxBacklog,
      idempotencyMs,
    };
    type Reply = [woke: number, full: number[], repeats: [batch: number, index: number, id: Buffer][]];
    const writing = this.run<Reply>(APPEND, input, encode(messages));
    const [woke, full, repeats] = await this.redis.replicated(this.metaKey, writing);
    if (woke) this.changed();
    const results = batches.map(() => new Map<number, string>());
    for (const [batch, index, id] of repeats) results[batch]!.set(index, id.toString());
    return results.map((result, batch) => (full.includes(batch) ? 'full' : result));
  }

  async dispatch(settlements: Settlement[], wants: Want[], departures: LeaseDeparture[] = []): Promise<Step> {
    const { intervalMs, leaseMs } = this.terms;
    const step = uniqueId();
    const askedAt = performance.now();
    const mayRefile = askedAt - this.refiledAt > REFILE_EVERY_MS;
    const input = {
      step,
      lostSteps: this.lostSteps,
      settlements,
      wants,
      departures,
      askedAt,
      intervalMs,
      leaseMs,
      mayRefile,
    };
    if (!this.whyAway) this.lostSteps = [...this.lostSteps, step].slice(0, MAX_LOST_STEPS);
    type Reply = [
      settled: number[],
      leases: (number | Buffer)[],
      isCutShort: number,
      nextInMs: Buffer,
      pacedForMs: Buffer,
    ];
    const [settled, leases, cut, nextInMs, pacedForMs] = await this.run<Reply>(DISPATCH, input, ...this.constants);
    this.lostSteps = [];
    if (mayRefile) this.refiledAt = performance.now();

    const granted = wants.map((): Lease[] => []);
    const expired: Lease[] = [];
    for (let at = 0; at < leases.length; at += 6) {
      const [want, id, queue, records, turn, queueTurn] = leases.slice(at, at + 6) as Granted;
      const lease = {
        id: id.toString(),
        queue: queue.toString(),
        messages: split(records).map(decode),
        turn,
        queueTurn,
      };
      (want === EXPIRED ? expired : granted[want]!).push(lease);
    }
    return {
      settled,
      granted,
      expired,
      isCutShort: cut > 0,
      nextInMs: Number(nextInMs),
      pacedForMs: Number(pacedForMs),
    };
  }

  async configure(queue: string, change: QueueChange): Promise<void> {
    await this.edit({ edit: 'configure', queue, change });
  }

  purge(queue: string): Promise<number> {
    return this.edit({ edit: 'purge', queue });
  }

  removeDeadLetters(positions: number[], replay: boolean): Promise<number> {
    return this.edit({ edit: 'removeDeadLetters', positions, replay });
  }

  async totals(): Promise<Totals> {
    return json(await this.run(INSPECT, { read: 'totals' }));
  }

  async queues(after: string, limit: number): Promise<QueueView[]> {
    return (await this.run<Buffer[]>(INSPECT, { read: 'queues', after, limit })).map(json<QueueView>);
  }

  async queue(name: string, look: number): Promise<QueueView & { messages: Message[] }> {
    const [view, records] = await this.run<[Buffer, Buffer[]]>(INSPECT, { read: 'queue', name, look });
    return { ...json<QueueView>(view), messages: records.map(decode) };
  }

  async deadLetters(after: number, limit: number): Promise<DeadLetter[]> {
    return (await this.run<Buffer[]>(INSPECT, { read: 'deadLetters', after, limit })).map(json<DeadLetter>);
  }

  async deadMessages(positions: number[]): Promise<(Message | undefined)[]> {
    const records = await this.run<(Buffer | null)[]>(INSPECT, { read: 'deadMessages', positions });
    return records.map((record) => (record ? decode(record) : undefined));
  }

  private async edit(input: object): Promise<number> {
    const reply = await this.redis.replicated(this.metaKey, this.run<number>(EDIT, input));
    this.changed();
    return reply;
  }

  private run<Reply>(lua: string, input: object, ...more: RedisArgument[]): Promise<Reply> {
    const { whyAway } = this;
    if (whyAway) return Promise.reject(new RedisUnavailable(whyAway));
    return this.redis.script(lua, [this.metaKey], [JSON.stringify(input), this.instance, ...more], { bytes: true });
  }
}
