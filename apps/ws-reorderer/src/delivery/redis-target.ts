import type { Log } from '@evenkeel/logging';
import { RedisConnection } from '@evenkeel/redis';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Events } from '../records/events';
import type { Epoch } from '../sequencing/message';
import { parseSequence, plus } from '../sequencing/sequence';
import type { Settings } from '../settings';
import append from './append.lua';
import type { Entry } from './backlog';
import type { Outbox, Target } from './outbox';

const MAX_BATCH = 2000;
const MAX_BATCH_BYTES = 1024 * 1024;
const RETRY_MS = 100;
const OUTCOMES = { d: 'duplicate', l: 'late', r: 'possible-restart' } as const;
const LOST = 'The feed is behind the position in Redis, and may have restarted its numbering. If so, POST /reset.';

type Reply = [verdicts: string, holes: [index: number, last: string][]];

/** Appends the outbox to a Redis Stream. Redis decides what is new, so instances and retries cannot repeat a message. */
export class RedisTarget implements Target {
  readonly isShared = true;
  whyLost: string | undefined;

  private readonly keys: string[];
  private readonly startedMs = performance.now();
  private running: Promise<void> | undefined;
  private failure: string | undefined;
  private failedMs = 0;
  private closed = false;

  private constructor(
    private readonly redis: RedisConnection,
    private readonly settings: Settings,
    /** Whether the feed goes on from a stored cursor, which may lag behind the stream. */
    private readonly resumes: boolean,
    private readonly outbox: Outbox,
    private readonly events: Events,
    private readonly log: Log,
  ) {
    const stream = settings.stream!;
    // The tag puts all three keys in the stream's slot of a cluster.
    const prefix = `${settings.redisPrefix}:reorderer:${/\{[^}]+\}/.test(stream) ? stream : `{${stream}}`}`;
    this.keys = [stream, `${prefix}:positions`, `${prefix}:instance:${randomUUID()}`];
  }

  static async open(
    settings: Settings,
    resumes: boolean,
    outbox: Outbox,
    events: Events,
    log: Log,
  ): Promise<RedisTarget> {
    const redis = await RedisConnection.open({ ...settings, redisUrl: settings.target }, log);
    return new RedisTarget(redis, settings, resumes, outbox, events, log);
  }

  get whyAway(): string | undefined {
    return this.redis.whyAway ?? this.failure;
  }

  start(): void {
    this.flush();
  }

  flush(): void {
    if (!this.outbox.isDrained) this.running ??= this.run().finally(() => (this.running = undefined));
  }

  async close(): Promise<void> {
    this.closed = true;
    this.redis.close();
    await this.running;
  }

  private async run(): Promise<void> {
    while (!this.outbox.isDrained && !this.closed) {
      const entries = this.nextBatch();
      // Only the marker of a restart has no place. The sequence fields show a restart.
      if (entries.length === 0) this.outbox.withdraw('duplicate');
      else if (!(await this.send(entries))) await sleep(RETRY_MS);
    }
  }

  private nextBatch(): Entry[] {
    const { backlog, confirmed } = this.outbox;
    const entries: Entry[] = [];
    const end = Math.min(backlog.end, confirmed + MAX_BATCH);
    for (let index = confirmed, bytes = 0; index < end && bytes < MAX_BATCH_BYTES; index++) {
      const entry = backlog.entry(index);
      if (entry.sequence === undefined) break;
      entries.push(entry);
      bytes += entry.data.length;
    }
    return entries;
  }

  /** Returns whether all were dealt with. */
  private async send(entries: Entry[]): Promise<boolean> {
    let reply: Reply;
    try {
      reply = await this.redis.replicated(
        this.keys[0]!,
        this.redis.script(append, this.keys, this.argumentsOf(entries)),
      );
    } catch (error) {
      if (!this.whyAway && !this.closed) this.log.warn('cannot append to the stream', { error });
      this.failure = (error as Error).message;
      this.failedMs = performance.now();
      return false;
    }
    this.failure = undefined;
    const [verdicts, holes] = reply;
    for (const [index, last] of holes) {
      const { epoch, after } = entries[index]!;
      this.events.gap(epoch!.key, plus(parseSequence(last)!, 1), after!);
    }
    for (const [run] of verdicts.matchAll(/a+|./g)) {
      if (run[0] === 'a') this.outbox.confirm(this.outbox.confirmed + run.length);
      else this.outbox.withdraw(OUTCOMES[run as keyof typeof OUTCOMES]);
      this.whyLost = run === 'r' ? LOST : undefined;
    }
    return verdicts.length === entries.length;
  }

  private argumentsOf(entries: Entry[]): (string | number | Buffer)[] {
    const nowMs = performance.now();
    const runs: [count: number, key: string, streamId: number, epoch: number][] = [];
    const numbers: string[] = [];
    let [current, overdue]: [Epoch | undefined, number] = [undefined, 0];
    for (const [index, { epoch, after, sequence, receivedMs }] of entries.entries()) {
      if (epoch !== current) runs.push([0, Buffer.from(epoch!.key).toString(), epoch!.streamId, epoch!.number]);
      current = epoch;
      runs.at(-1)![0]++;
      numbers.push(String(after ?? ''), String(sequence));
      // While Redis was away, no other instance could fill a hole.
      if (nowMs - Math.max(receivedMs, this.failedMs) >= this.settings.gapTimeoutMs) overdue = index + 1;
    }
    const header = [this.settings.streamLength ?? '', this.resumes ? '' : Math.ceil(nowMs - this.startedMs), overdue];
    return [...header, JSON.stringify(runs), JSON.stringify(numbers), ...entries.map(({ data }) => data)];
  }
}
