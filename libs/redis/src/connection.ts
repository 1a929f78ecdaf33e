import { messageOf, redact, type Log } from '@evenkeel/logging';
import { Cluster, Command, type Redis } from 'ioredis';
import { once } from 'node:events';
import { createClient, TIMEOUT_MS } from './client';
import type { RedisSettings } from './options';

const REPLICA_WAIT_MS = 2000;
const PING_MS = 2000;
/** What no amount of waiting mends. After a refused SELECT, ioredis would carry on in database 0. */
const MISCONFIGURED = /WRONGPASS|NOAUTH|DB index is out of range|cluster support disabled/;

export type RedisArgument = string | number | Buffer;
type ScriptCall = (keyCount: number, keys: string[], args: RedisArgument[]) => Promise<unknown>;

/** Which of a cluster's 16,384 slots holds the key. */
export const slotOf = (key: string): number => new Command('get', [key]).getSlot();

/** Redis did not confirm a call. A write may have happened all the same, but at most once. */
export class RedisUnavailable extends Error {}

/** A server, a primary behind sentinels, or a cluster. It reconnects for ever, and never holds or repeats a call. */
export class RedisConnection {
  private readonly client: Redis | Cluster;
  private readonly scriptNames = new Map<string, string>();
  /** A silent link shows only as a call that times out, and an idle connection would make none. */
  private readonly pings = setInterval(() => void this.call((client) => client.ping()).catch(() => undefined), PING_MS);
  private subscriber: RedisConnection | undefined;
  private lastError: string | undefined;
  private state: 'new' | 'up' | 'away' | 'closed' = 'new';

  private constructor(
    private readonly settings: RedisSettings,
    private readonly log?: Log,
  ) {
    const url = redact(settings.redisUrl.join(' '));
    const lose = (): void => {
      if (this.state === 'away' || this.state === 'closed') return;
      log?.warn(this.state === 'up' ? 'Redis connection lost' : 'cannot reach Redis', { url, error: this.lastError });
      this.state = 'away';
    };
    this.client = createClient(settings);
    this.client.on('error', (error: Error & { lastNodeError?: Error }) => {
      this.lastError = messageOf(error.lastNodeError ?? error);
      if (this.client.status !== 'ready') lose();
    });
    this.client.on('close', lose);
    this.onConnect(() => {
      this.state = 'up';
      this.lastError = undefined;
      log?.info('Redis connected', { url });
    });
  }

  /** Waits for the first try only: a Redis that is away is no reason not to start. One that refuses us is. */
  static async open(settings: RedisSettings, log: Log): Promise<RedisConnection> {
    const connection = new RedisConnection(settings, log);
    await connection.firstTry();
    if (!MISCONFIGURED.test(connection.lastError ?? '')) return connection;
    connection.close();
    throw new Error(`Redis refuses the connection: ${connection.lastError}`);
  }

  /** A sentence, or `undefined` while connected. */
  get whyAway(): string | undefined {
    if (this.client.status === 'ready') return undefined;
    return `Redis is away (${this.lastError ?? 'the connection closed'}).`;
  }

  /** Called at each connect from now on. */
  onConnect(listener: () => void): void {
    this.client.on('ready', listener);
  }

  /** Any ioredis command. Every failure is a `RedisUnavailable`. */
  async call<Reply>(send: (client: Redis | Cluster) => Promise<Reply>): Promise<Reply> {
    const { whyAway } = this;
    if (whyAway) throw new RedisUnavailable(whyAway);
    try {
      return await send(this.client);
    } catch (error) {
      const cut = (error as Error).name === 'MaxRetriesPerRequestError';
      const reason = cut ? (this.lastError ?? 'the connection closed') : messageOf(error);
      throw new RedisUnavailable(`Redis did not confirm the call (${reason}).`, { cause: error });
    }
  }

  /** Runs Lua, sending its text once per connection. With `bytes`, the reply's strings are Buffers. */
  script<Reply>(lua: string, keys: string[], args: RedisArgument[], { bytes = false } = {}): Promise<Reply> {
    let name = this.scriptNames.get(lua);
    if (!name) {
      this.scriptNames.set(lua, (name = `script${this.scriptNames.size}`));
      this.client.defineCommand(name, { lua });
    }
    const method = bytes ? `${name}Buffer` : name;
    return this.call(
      (client) => (client as unknown as Record<string, ScriptCall>)[method]!(keys.length, keys, args) as Promise<Reply>,
    );
  }

  /** Gives the reply of a write to `key` once `--redis-min-replicas` replicas have it. Pass the call as it is made. */
  async replicated<Reply>(key: string, write: Promise<Reply>): Promise<Reply> {
    const reply = await write;
    const { redisMinReplicas: wanted } = this.settings;
    if (!wanted) return reply;
    // WAIT vouches for its own connection's writes. No reconnect fits between a reply and this line.
    const replicas = await this.callPrimary(key, (primary) => primary.wait(wanted, REPLICA_WAIT_MS));
    if (replicas >= wanted) return reply;
    throw new RedisUnavailable(`Only ${replicas} of ${wanted} Redis replicas confirmed the write.`);
  }

  /** Calls the server that holds `key`, for commands that name no key, such as INFO. */
  callPrimary<Reply>(key: string, send: (primary: Redis) => Promise<Reply>): Promise<Reply> {
    return this.call((client) => {
      if (!(client instanceof Cluster)) return send(client);
      const address = client.slots[slotOf(key)]?.[0];
      const primary = client.nodes('master').find(({ options }) => `${options.host}:${options.port}` === address);
      if (!primary) throw new Error('no node serves the key');
      return send(primary);
    });
  }

  /**
   * Listens on a second connection, until `close`. What is published while that is away is missed, so each time
   * the subscription is made, `listener` is called with no message.
   */
  subscribe(channel: string, listener: (message?: string) => void): void {
    const { client } = (this.subscriber ??= new RedisConnection(this.settings));
    const subscribe = (): void => {
      client.subscribe(channel).then(
        () => listener(),
        (error: unknown) => this.state === 'up' && this.log?.warn('cannot subscribe in Redis', { channel, error }),
      );
    };
    client.setMaxListeners(0);
    client.on('message', (from: string, message: string) => from === channel && listener(message));
    client.on('ready', subscribe);
    if (client.status === 'ready') subscribe();
  }

  /** Calls in flight fail, so wait for those that matter first. */
  close(): void {
    this.state = 'closed';
    clearInterval(this.pings);
    this.client.disconnect();
    this.subscriber?.close();
  }

  private async firstTry(): Promise<void> {
    // `once` rejects on an error event, which the constructor's listener has noted.
    await once(this.client, 'ready', { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => undefined);
  }
}
