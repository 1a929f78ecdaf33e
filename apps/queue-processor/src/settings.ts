import {
  choice,
  duration,
  group,
  header,
  integer,
  list,
  option,
  section,
  timeout,
  url,
  valueType,
  type Command,
  type SettingsOf,
  type ValueType,
} from '@evenkeel/config';
import { checkRedisSettings, redisOptions } from '@evenkeel/redis';
import { serviceOptions } from '@evenkeel/service';
import { z } from 'zod';
import { MAX_CONCURRENCY, queueName } from './policy/limits';
import { pace } from './policy/pace';

const MIN_ACK_TIMEOUT_MS = 100;

const destination = valueType(
  'print|pull|URL',
  'print, pull, or a URL that starts with http:// or https://',
  (typed) => choice(['print', 'pull']).safeParse(typed).data ?? url('http', 'https').safeParse(typed).data,
);

const secret = valueType('SECRET', 'whsec_ and base64, such as whsec_$(openssl rand -base64 32)', (typed) => {
  const base64 = typed.replace(/^whsec_/, '');
  return /^[a-z\d+/]{2,}={0,2}$/i.test(base64) ? Buffer.from(base64, 'base64') : undefined;
});

const name = valueType('NAME', 'a name of up to 256 bytes', (typed) => queueName.safeParse(typed).data);
const concurrency = integer(1, MAX_CONCURRENCY);
const oneOrMore = <Value>(type: ValueType<Value>): z.ZodType<Value[]> =>
  z.preprocess((it) => [it].flat(), z.array(type));

const queueEntry = z
  .strictObject({
    deliver: destination,
    pace,
    concurrency,
    'webhook-header': oneOrMore(header),
    'webhook-secret': oneOrMore(secret),
  })
  .partial();

const options = {
  ...group('Pace and order', {
    pace: option(pace, 'Deliveries across all queues, such as 100/min, or none.', '1/s'),
    queuePace: option(pace, 'Deliveries of each queue on its own.', 'none'),
    concurrency: option(concurrency, 'Deliveries in flight per queue. 1 is strict order.', '1'),
  }),
  ...group('Delivery', {
    deliver: option(destination, 'Print messages, post them to a URL, or keep them for workers to pull.', 'print'),
    print: option(choice(['text', 'json']), 'Print the message alone, or a lossless object.', 'text'),
    webhookHeader: list(header, 'Send this header with each webhook.'),
    webhookSecret: list(secret, 'Sign webhooks with this key, as Standard Webhooks says.', { commas: true }),
    webhookTimeoutMs: option(timeout, 'The deadline of a whole webhook call.', '30s'),
    maxInFlight: option(integer(1, 2000), 'Webhook calls that an instance makes at once, across all queues.', '256'),
    queues: section(
      z.record(queueName, queueEntry),
      'By queue name or * pattern: deliver, pace, concurrency, webhook-header and webhook-secret.',
    ),
  }),
  ...group('Failures', {
    retryDelayMs: option(duration, 'The wait after a first failure. It doubles with each further one.', '1s'),
    maxRetryDelayMs: option(duration, 'The longest that it grows to.', '5m'),
    maxRetryAfterMs: option(duration, 'The longest Retry-After that is obeyed.', '1h'),
    maxAttempts: option(integer(1, 60_000), 'Attempts at a message before giving up.', '20'),
    onExhausted: option(choice(['dead-letter', 'pause']), 'Then set it aside, or hold its queue.', 'dead-letter'),
    ackTimeoutMs: option(timeout, 'When a lease that nobody renews ends, and its messages come back.', '30s'),
  }),
  ...group('Intake', {
    defaultQueue: option(name, 'The queue of a message that names none.', 'default'),
    maxBacklog: option(integer(1), 'Messages held in all, dead letters included. Past it senders get 429.', '5000000'),
    idempotencyWindowMs: option(duration, 'How long an idempotency key is remembered.', '24h'),
  }),
  ...group('Redis, in place of SQLite', {
    ...redisOptions,
    shards: option(integer(1, 64), 'Spread the queues over this many stores. Needs --pace none.', '1'),
  }),
  ...serviceOptions('queue-processor', 4000),
};

export type Settings = SettingsOf<typeof options>;

function check(settings: Settings): string[] {
  const problems = [
    settings.shards > 1 && settings.redisUrl.length === 0 && '--shards needs --redis-url',
    settings.shards > 1 && settings.pace > 0 && '--shards needs --pace none, since shards share no pace',
    settings.ackTimeoutMs < MIN_ACK_TIMEOUT_MS && `--ack-timeout: expected at least ${MIN_ACK_TIMEOUT_MS}ms`,
    settings.retryDelayMs < 1 && '--retry-delay: expected at least 1ms',
  ];
  return [...checkRedisSettings(settings), ...problems.filter((problem) => typeof problem === 'string')];
}

export const command: Command<typeof options> = {
  name: 'queue-processor',
  summary: 'Accepts messages at any speed, and delivers them in order at the pace that the receiver allows.',
  envPrefix: 'QUEUE_',
  options,
  examples: {
    'Print one message a second': 'queue-processor',
    'Post to a webhook, 5 a second for each queue and 200 in all':
      'queue-processor --deliver http://localhost:9000/hook --queue-pace 5/s --pace 200/s',
    'Keep messages in Redis for workers to pull':
      'queue-processor --redis-url redis://localhost:6379 --deliver pull --pace none',
  },
  check,
};
