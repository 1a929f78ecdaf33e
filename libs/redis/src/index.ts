export { RedisConnection, RedisUnavailable, type RedisArgument } from './connection';
export { checkRedisSettings, redisOptions, redisUrl, type RedisSettings } from './options';
