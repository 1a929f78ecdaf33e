import { integer, list, option, text, toggle, url, valueType } from '@evenkeel/config';
import type { RedisOptions } from 'ioredis';

/** Where Redis is. A service's settings fit this as they are, and one that has its URL from elsewhere builds it. */
export interface RedisSettings {
  redisUrl: readonly string[];
  redisCluster?: boolean;
  redisSentinel?: string;
  redisMinReplicas?: number;
}

export type Address = Pick<RedisOptions, 'port' | 'username' | 'password' | 'db'> & { host: string; secure: boolean };

export function addressOf(location: string): Address | undefined {
  const { protocol, hostname, port, username, password, pathname } = new URL(location);
  if (!/^\/?\d*$/.test(pathname)) return undefined;
  try {
    return {
      host: hostname.replace(/^\[|\]$/g, ''),
      port: port ? Number(port) : undefined,
      username: decodeURIComponent(username) || undefined,
      password: decodeURIComponent(password) || undefined,
      db: Number(pathname.slice(1)),
      secure: protocol === 'rediss:',
    };
  } catch {
    return undefined;
  }
}

export const redisUrl = valueType(
  'URL',
  'a URL such as redis://user:password@host:6379/0 or rediss://host, with any %, / or # in the password escaped',
  (typed) => {
    const location = url('redis', 'rediss').safeParse(typed).data;
    return location && addressOf(location) ? location : undefined;
  },
);

// Braces would become the hash tag of every key.
const prefix = valueType('TEXT', 'some text without braces', (it) => (/^[^{}]+$/.test(it) ? it : undefined));

/** Spread them into a group, or pick those that a service needs. */
export const redisOptions = {
  redisUrl: list(redisUrl, 'A Redis server, sentinel or cluster node. rediss:// is TLS.', { commas: true }),
  redisPrefix: option(prefix, 'What every Redis key begins with.', 'evenkeel'),
  redisCluster: toggle('The Redis URLs are nodes of a Redis Cluster.'),
  redisSentinel: option(text('NAME'), 'The Redis URLs are sentinels, which watch the primary of this name.'),
  redisMinReplicas: option(integer(0, 100), 'Acknowledge a write only once this many replicas have it.', '0'),
};

/** For a command's `check`. `urlFlag` is where its users give the URL. */
export function checkRedisSettings(settings: RedisSettings, urlFlag = '--redis-url'): string[] {
  const { redisUrl: urls, redisCluster, redisSentinel, redisMinReplicas } = settings;
  const addresses = urls.map(addressOf);
  const problems = [
    urls.length === 0 && redisCluster && `--redis-cluster needs a Redis URL in ${urlFlag}`,
    urls.length === 0 && redisSentinel && `--redis-sentinel needs a Redis URL in ${urlFlag}`,
    urls.length === 0 && redisMinReplicas && `--redis-min-replicas needs a Redis URL in ${urlFlag}`,
    redisCluster && redisSentinel && '--redis-cluster and --redis-sentinel exclude each other',
    urls.length > 1 &&
      !redisCluster &&
      !redisSentinel &&
      `${urlFlag}: several need --redis-cluster or --redis-sentinel`,
    addresses.includes(undefined) && `${urlFlag}: expected a Redis URL such as redis://user:password@host:6379/0`,
    new Set(addresses.map((it) => !it?.secure)).size > 1 && `${urlFlag}: use rediss:// for all, or for none`,
    redisCluster && addresses.some((it) => it?.db) && `${urlFlag}: a cluster has no database but 0`,
  ];
  return problems.filter((problem) => typeof problem === 'string');
}
