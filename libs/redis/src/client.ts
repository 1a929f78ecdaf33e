import { backoffMs } from '@evenkeel/retry';
import { Cluster, Redis, type RedisOptions } from 'ioredis';
import { isIP } from 'node:net';
import { addressOf, type RedisSettings } from './options';

export const TIMEOUT_MS = 5000;
const SLOTS_REFRESH_MS = 2000;
const [SERVER_PORT, SENTINEL_PORT] = [6379, 26_379];

const retryDelayMs = (failures: number): number => backoffMs({ firstMs: 50, maxMs: 1000 }, failures, Math.random);

/** Left to itself ioredis waits for ever, holds commands while offline, and sends unanswered ones a second time. */
const AT_MOST_ONCE = {
  connectTimeout: TIMEOUT_MS,
  commandTimeout: TIMEOUT_MS,
  // Drops a silent connection, which the command timeout alone would go on using.
  socketTimeout: TIMEOUT_MS,
  disconnectTimeout: 200,
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  // Fails what is in flight as the connection closes, not when the next one is up.
  maxRetriesPerRequest: 0,
  // A primary that has become a replica: look for the new one.
  reconnectOnError: ({ message }) => message.includes('READONLY'),
} satisfies RedisOptions;

/** The first URL's credentials and database hold for every server, sentinels included. */
export function createClient({ redisUrl, redisCluster, redisSentinel }: RedisSettings): Redis | Cluster {
  const addresses = redisUrl.map((location) => addressOf(location)!);
  const { host, port = SERVER_PORT, username, password, db, secure } = addresses[0]!;
  const common = { ...AT_MOST_ONCE, username, password, tls: secure ? {} : undefined };

  if (redisCluster) {
    return new Cluster(
      addresses.map((it) => ({ host: it.host, port: it.port ?? SERVER_PORT })),
      {
        redisOptions: common,
        clusterRetryStrategy: retryDelayMs,
        slotsRefreshInterval: SLOTS_REFRESH_MS,
        // Above zero, a command whose connection closed is sent again.
        retryDelayOnFailover: 0,
        retryDelayOnClusterDown: 0,
        // Nodes connect on first use, and without this all but the first command would fail meanwhile.
        // RedisConnection sends nothing while the cluster is away.
        enableOfflineQueue: true,
        // Keeps host names, which certificates are checked against.
        dnsLookup: (name, done) => done(null, name),
      },
    );
  }
  if (redisSentinel) {
    return new Redis({
      ...common,
      db,
      retryStrategy: retryDelayMs,
      name: redisSentinel,
      sentinels: addresses.map((it) => ({ host: it.host, port: it.port ?? SENTINEL_PORT })),
      sentinelUsername: username,
      sentinelPassword: password,
      sentinelTLS: common.tls,
      enableTLSForSentinelMode: secure,
      sentinelCommandTimeout: TIMEOUT_MS,
      sentinelRetryStrategy: retryDelayMs,
      sentinelReconnectStrategy: retryDelayMs,
      failoverDetector: true,
    });
  }
  // Hosted servers that share an address tell their customers apart by the TLS server name.
  const tls = secure && !isIP(host) ? { servername: host } : common.tls;
  return new Redis({ ...common, host, port, db, tls, retryStrategy: retryDelayMs });
}
