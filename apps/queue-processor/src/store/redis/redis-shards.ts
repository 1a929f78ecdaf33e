import type { Log } from '@evenkeel/logging';
import { RedisConnection, slotOf, type RedisSettings } from '@evenkeel/redis';
import type { Terms } from '../store';
import { RedisStore } from './redis-store';

const FORMAT = '1';
const SLOTS = 16_384;
const SLOT_TOLERANCE = 32;
const CHECK_EVERY_MS = 5000;
const UNCHECKED = 'Redis has not been checked yet.';

const RECORD_LAYOUT = `
if redis.call('HEXISTS', KEYS[1], 'format') == 0 then redis.call('HSET', KEYS[1], 'format', ARGV[1], 'shards', ARGV[2]) end
return redis.call('HMGET', KEYS[1], 'format', 'shards')`;

type Layout = RedisSettings & { redisPrefix: string; shards: number };

/** Hash tags whose slots are evenly spaced, so that each node of a cluster gets its share. The first never changes. */
function hashTags(shards: number): string[] {
  return Array.from({ length: shards }, (_, shard) => {
    const target = slotOf('queue') + Math.floor((shard * SLOTS) / shards);
    let tag = 'queue';
    for (let salt = 0; (slotOf(tag) - target + 2 * SLOTS) % SLOTS > SLOT_TOLERANCE; salt++) {
      tag = `queue-${shard}-${salt}`;
    }
    return tag;
  });
}

/** The stores on one Redis connection, and the watch on whether that Redis is fit to hold them. */
export class RedisShards {
  readonly stores: RedisStore[];
  private timer: NodeJS.Timeout | undefined;

  private constructor(
    private readonly redis: RedisConnection,
    private readonly layout: Layout,
    terms: Terms,
    private readonly log: Log,
  ) {
    this.stores = hashTags(layout.shards).map((tag) => new RedisStore(redis, `${layout.redisPrefix}:{${tag}}:`, terms));
    for (const store of this.stores) store.refusal = UNCHECKED;
  }

  static async open(layout: Layout, terms: Terms, log: Log): Promise<RedisShards> {
    const shards = new RedisShards(await RedisConnection.open(layout, log), layout, terms, log);
    await shards.check();
    const unfit = shards.stores.find(({ refusal }) => refusal && !refusal.startsWith(UNCHECKED));
    if (unfit) {
      shards.close();
      throw new Error(unfit.refusal);
    }
    shards.watch();
    return shards;
  }

  close(): void {
    clearInterval(this.timer);
    this.redis.close();
  }

  /** A failover or a CONFIG SET can change the answer at any time. */
  private watch(): void {
    const check = (): void => void this.check();
    this.redis.onConnect(check);
    this.timer = setInterval(check, CHECK_EVERY_MS);
    for (const store of this.stores) this.redis.subscribe(`${store.base}changes`, (instance) => store.hear(instance));
  }

  private async check(): Promise<void> {
    const mismatch = this.layoutMismatch();
    const checkStore = async (store: RedisStore): Promise<void> => {
      const [wrongLayout, { evicts, warning }] = await Promise.all([mismatch, this.configuration(store)]);
      const refusal = wrongLayout ?? evicts;
      if (warning && warning !== store.warning) this.log.warn('Redis does not sync writes', { warning });
      if (refusal && refusal !== store.refusal && this.timer) this.log.error('Redis is refused', { refusal });
      Object.assign(store, { refusal, warning });
      store.hear();
    };
    await Promise.all(
      this.stores.map((store) =>
        checkStore(store).catch((error: Error) => {
          if (store.refusal?.startsWith(UNCHECKED)) store.refusal = `${UNCHECKED} ${error.message}`;
        }),
      ),
    );
  }

  private async layoutMismatch(): Promise<string | undefined> {
    const { shards, redisPrefix } = this.layout;
    const [format, recorded] = await this.redis.script<string[]>(
      RECORD_LAYOUT,
      [this.stores[0]!.metaKey],
      [FORMAT, shards],
    );
    const queues = `The queues under the Redis prefix "${redisPrefix}"`;
    if (format !== FORMAT) return `${queues} were written by a later version of this service.`;
    return recorded === String(shards) ? undefined : `${queues} need --shards ${recorded}, as when they were made.`;
  }

  private configuration({ metaKey }: RedisStore): Promise<{ evicts?: string; warning?: string }> {
    return this.redis.callPrimary(metaKey, async (primary) => {
      // Hosted servers often forbid CONFIG.
      const [info, sync] = await Promise.all([primary.info(), primary.config('GET', 'appendfsync').catch(() => [])]);
      const policy = /^maxmemory_policy:(allkeys-\S+)/m.exec(info)?.[1];
      const appendfsync = (sync as string[])[1] ?? 'unknown';
      const unsynced = info.includes('aof_enabled:1') ? `appendfsync is ${appendfsync}` : 'appendonly is off';
      return {
        evicts: policy && `Redis would evict messages under maxmemory-policy ${policy}: set it to noeviction.`,
        warning:
          unsynced === 'appendfsync is always'
            ? undefined
            : `A crash of Redis can lose accepted messages, since ${unsynced}. Set appendonly yes and appendfsync always.`,
      };
    });
  }
}
