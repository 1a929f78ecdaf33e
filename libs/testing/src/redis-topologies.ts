import { Redis } from 'ioredis';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from './clean-up';
import { freePort } from './ports';
import { Child } from './processes';
import { programPath, REDIS } from './programs';
import { RedisServer } from './redis-server';
import { until } from './until';

const HOST = '127.0.0.1';
const SLOTS = 16_384;
const NODES = 3;
const PROMPT_SYNC = ['--repl-diskless-sync-delay', 0];

/** One command on a connection of its own. */
export async function askRedis<Reply = string>(
  port: number,
  name: string,
  ...args: (string | number)[]
): Promise<Reply> {
  const client = new Redis({ host: HOST, port, protocol: 2, retryStrategy: null }).on('error', () => undefined);
  try {
    return (await client.call(name, ...args)) as Reply;
  } finally {
    client.disconnect();
  }
}

const urlFlags = (urls: string[]): string[] => urls.flatMap((url) => ['--redis-url', url]);

/** Resolves once the replica acknowledges writes, which is up to a second after it reports its link up. */
const replicating = (primary: RedisServer): Promise<unknown> =>
  until(async () => {
    await askRedis(primary.port, 'PUBLISH', 'replicating', '');
    return /state=online,offset=[1-9]/.test(await askRedis(primary.port, 'INFO', 'replication'));
  });

/** Three primaries that share the slots, each with a replica if asked. */
export class RedisCluster {
  readonly urls: string[];
  /** What points a service at it. */
  readonly flags: string[];

  private constructor(
    readonly primaries: RedisServer[],
    readonly replicas: RedisServer[],
  ) {
    this.urls = primaries.map((node) => node.url);
    this.flags = ['--redis-cluster', ...urlFlags(this.urls)];
  }

  static async start({ withReplicas = false } = {}): Promise<RedisCluster> {
    const members = await Promise.all(
      Array.from({ length: withReplicas ? 2 * NODES : NODES }, async () => {
        const busPort = await freePort();
        const cluster = ['--cluster-enabled', 'yes', '--cluster-port', busPort, '--cluster-node-timeout', 2000];
        return { busPort, node: await RedisServer.start([...cluster, ...PROMPT_SYNC]) };
      }),
    );
    const nodes = members.map(({ node }) => node);
    const [primaries, replicas] = [nodes.slice(0, NODES), nodes.slice(NODES)];
    for (const [index, { port }] of primaries.entries()) {
      const [first, end] = [index, index + 1].map((edge) => Math.floor((edge * SLOTS) / NODES));
      await askRedis(port, 'CLUSTER', 'ADDSLOTSRANGE', first!, end! - 1);
      await askRedis(port, 'CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
    }
    for (const [index, { port }] of nodes.entries()) {
      for (const { node, busPort } of members.slice(0, index)) {
        await askRedis(port, 'CLUSTER', 'MEET', HOST, node.port, busPort);
      }
    }
    for (const [index, { port }] of replicas.entries()) {
      const id = await askRedis(primaries[index]!.port, 'CLUSTER', 'MYID');
      await until(() => askRedis(port, 'CLUSTER', 'REPLICATE', id));
    }
    await Promise.all(primaries.slice(0, replicas.length).map(replicating));
    for (const { port } of nodes) {
      await until(async () => (await askRedis(port, 'CLUSTER', 'INFO')).includes('cluster_state:ok'));
      await until(async () => (await askRedis(port, 'CLUSTER', 'NODES')).split('slave').length > replicas.length);
    }
    return new RedisCluster(primaries, replicas);
  }

  /** Kills a primary, waits until its replica has taken over, and brings it back as the replica. */
  async failOver(index: number): Promise<void> {
    const [old, replica] = [this.primaries[index]!, this.replicas[index]!];
    await old.kill();
    await until(async () => (await askRedis(replica.port, 'INFO', 'replication')).includes('role:master'), 60_000);
    await old.start();
    [this.primaries[index], this.replicas[index]] = [replica, old];
    await replicating(replica);
  }
}

/** A primary, its replica and three sentinels. */
export class RedisSentinels {
  readonly name = 'main';
  readonly urls: string[];
  /** What points a service at it. */
  readonly flags: string[];

  private constructor(
    public primary: RedisServer,
    public replica: RedisServer,
    private readonly ports: number[],
  ) {
    this.urls = ports.map((port) => `redis://${HOST}:${port}`);
    this.flags = ['--redis-sentinel', this.name, ...urlFlags(this.urls)];
  }

  static async start(): Promise<RedisSentinels> {
    const primary = await RedisServer.start(PROMPT_SYNC);
    const replica = await RedisServer.start([...PROMPT_SYNC, '--replicaof', HOST, primary.port]);
    await replicating(primary);
    const group = new RedisSentinels(primary, replica, await Promise.all(Array.from({ length: NODES }, freePort)));
    await Promise.all(group.ports.map((port) => group.startSentinel(port)));
    return group;
  }

  /** Kills the primary, waits until the sentinels have promoted the replica, and brings it back as the replica. */
  async failOver(): Promise<void> {
    const { primary: old, replica: promoted } = this;
    await old.kill();
    for (const port of this.ports) {
      await until(async () => (await this.seenBy(port)).port === String(promoted.port), 60_000);
    }
    await old.start();
    await askRedis(old.port, 'REPLICAOF', HOST, promoted.port);
    [this.primary, this.replica] = [promoted, old];
    await replicating(promoted);
  }

  private async startSentinel(port: number): Promise<void> {
    const file = join(tempDir(), 'sentinel.conf');
    const lines = [
      `port ${port}`,
      `bind ${HOST}`,
      `sentinel monitor ${this.name} ${HOST} ${this.primary.port} 2`,
      `sentinel down-after-milliseconds ${this.name} 1000`,
      `sentinel failover-timeout ${this.name} 3000`,
    ];
    writeFileSync(file, `${lines.join('\n')}\n`);
    new Child(programPath(REDIS), [file, '--sentinel']);
    await until(async () => {
      const seen = await this.seenBy(port);
      return seen['num-slaves'] === '1' && seen['num-other-sentinels'] === String(NODES - 1);
    });
  }

  private async seenBy(port: number): Promise<Record<string, string | undefined>> {
    const fields = await askRedis<string[]>(port, 'SENTINEL', 'MASTER', this.name);
    return Object.fromEntries(fields.flatMap((field, index) => (index % 2 ? [] : [[field, fields[index + 1]]])));
  }
}
