export { RedisConnection, RedisUnavailable, slotOf, type RedisArgument } from './connection';
export { checkRedisSettings, redisOptions, redisUrl, type RedisSettings } from './options';
