import type { RedisConnection } from '@evenkeel/redis';
import type { Call } from '../cache/call';
import READ from './read.lua';
import { CALLS_PER_READ, MAX_CALLS_KEPT, type Store, type Stored } from './store';
import WRITE from './write.lua';

type ReadReply = [time: [string, string], ledger: string, entries: [id: string, fields: [string, string]][]];

/** The store that replicas share. */
export class RedisStore implements Store {
  private readonly keys: [ledger: string, calls: string];

  constructor(
    private readonly redis: RedisConnection,
    prefix: string,
    provider: string,
    private readonly keepMs: number,
  ) {
    // The braces keep both keys on one node of a cluster.
    const stem = `${prefix}:{rates:${provider}}`;
    this.keys = [`${stem}:ledger`, `${stem}:calls`];
  }

  async read(cursor: string): Promise<Stored> {
    const args = [cursor, CALLS_PER_READ];
    const [[seconds, microseconds], ledger, entries] = await this.redis.script<ReadReply>(READ, this.keys, args);
    return {
      nowMs: Number(seconds) * 1000 + Math.floor(Number(microseconds) / 1000),
      ledger,
      calls: entries.map(([, [, json]]) => JSON.parse(json) as Call),
      cursor: entries.at(-1)?.[0] ?? cursor,
    };
  }

  async write(expected: string, ledger: string, calls: Call[]): Promise<boolean> {
    const args = [expected, ledger, this.keepMs, MAX_CALLS_KEPT, ...calls.map((call) => JSON.stringify(call))];
    return (await this.redis.replicated(this.keys[0], this.redis.script<number>(WRITE, this.keys, args))) === 1;
  }

  close(): Promise<void> {
    return Promise.resolve(this.redis.close());
  }
}
