import {
  choice,
  duration,
  group,
  header,
  integer,
  list,
  option,
  orWord,
  size,
  text,
  timeout,
  toggle,
  url,
  valueType,
  type Command,
  type SettingsOf,
} from '@evenkeel/config';
import { checkRedisSettings, redisOptions } from '@evenkeel/redis';
import { serviceOptions } from '@evenkeel/service';
import type { Match, Path } from './reading/reader';
import { parseSequence } from './sequencing/sequence';
import { CURSOR } from './sources/cursor-text';

function readPath(typed: string): Path | undefined {
  const names = typed
    .replace(/\[(\d+)\]/g, '.$1')
    .replace(/^\$?\./, '')
    .split('.');
  return names.includes('') ? undefined : names;
}

const path = valueType('PATH', 'a field name, or a dotted path such as data.0.seqId', readPath);

const match = valueType(
  'PATH=VALUE,…',
  'a field and its values, such as feed=book,trade',
  (typed): Match | undefined => {
    const [, field = '', listed = ''] = /^(.+?) *= *(.+)$/.exec(typed) ?? [];
    const [names, values] = [readPath(field), listed.split(',').map((it) => it.trim().replace(/^"(.*)"$/, '$1'))];
    return names && { path: names, values };
  },
);

const sequence = valueType('N', 'a whole number', parseSequence);

const options = {
  ...group('Sources', {
    source: list(url('ws', 'wss'), 'A raw feed. Several are merged. {cursor} stands for the position to resume at.'),
    sourceHeader: list(header, 'Sent to each source, as for credentials.'),
    subscribe: list(text(), 'Sent to each source on every connect. It may hold {cursor}.'),
    keepalive: option(text(), 'Sent to each source at an interval.'),
    keepaliveIntervalMs: option(timeout, 'That interval.', '20s'),
    idleTimeoutMs: option(orWord(timeout, 'never', Infinity), 'Reconnect a source that is silent this long.', 'never'),
    pingIntervalMs: option(timeout, 'Ping this often, and reconnect when nothing comes back before the next.', '15s'),
  }),
  ...group('Sequence', {
    sequence: option(path, 'The field that holds the number.', 'id'),
    rangeStart: option(path, 'Each message covers the numbers from this field to --sequence.'),
    previous: option(path, 'Each message names the number before it in this field.'),
    sparse: toggle('Numbers merely rise, with holes. Each message is held for --settle.'),
    key: list(path, 'Order each value of this field on its own.', { commas: true }),
    only: list(match, 'Order only such frames. The rest are unsequenced.'),
    snapshot: list(match, 'Such a frame goes out at once, and sets the position of its key.'),
    unsequenced: option(choice(['set-aside', 'forward', 'ignore']), 'For frames that lack a field.', 'set-aside'),
    start: option(orWord(sequence, 'auto', 'auto'), 'The first number, or the lowest seen within --settle.', 'auto'),
    settleMs: option(duration, "How long a stream's first messages are held.", '1s'),
    gapTimeoutMs: option(orWord(duration, 'never', Infinity), 'How long a message waits behind a gap.', '10s'),
    onGap: option(choice(['skip', 'notify', 'reconnect']), 'What to do besides reporting a gap.', 'skip'),
    maxJump: option(integer(1), 'A longer jump is followed only when three messages confirm it.', '100000'),
  }),
  ...group('Target', {
    target: list(
      url('ws', 'wss', 'redis', 'rediss'),
      'Where ordered messages go, besides /ordered. Repeat it only for sentinels or cluster nodes.',
    ),
    targetHeader: list(header, 'Sent to a WebSocket target, as for credentials.'),
    count: option(integer(1), 'Forward this many messages, then exit.'),
    stream: option(text('NAME'), 'The Redis Stream of a redis:// target.'),
    streamLength: option(integer(1), 'Trim that stream to about this many entries, read or not.'),
    redisPrefix: redisOptions.redisPrefix,
    redisCluster: redisOptions.redisCluster,
    redisSentinel: redisOptions.redisSentinel,
    redisMinReplicas: redisOptions.redisMinReplicas,
  }),
  ...group('Limits', {
    maxBufferBytes: option(size, 'Memory for held and unconfirmed messages.', '256MiB'),
    maxMessageBytes: option(size, 'A larger frame is set aside.', '16MiB'),
    maxSetAsideBytes: option(size, 'Disk for set-aside messages. Past it, the oldest are dropped.', '1GiB'),
    replayBufferBytes: option(size, 'Output that is kept for subscribers who resume or lag.', '16MiB'),
    maxSubscribers: option(integer(0), 'More are refused.', '10000'),
    maxKeys: option(integer(1), 'Past this, the idlest keys are forgotten.', '250000'),
    keyTimeoutMs: option(timeout, 'A key that is idle this long is forgotten.', '1h'),
  }),
  ...serviceOptions('ws-reorderer', 4100),
};

export type Settings = SettingsOf<typeof options>;

export const usesCursor = ({ source, subscribe }: Settings): boolean =>
  [...source, ...subscribe].some((it) => it.includes(CURSOR));

const isRedis = (location: string): boolean => location.startsWith('redis');

export const targetsRedis = ({ target }: Settings): boolean => target.length > 0 && target.every(isRedis);

function isBadProtocolList([name, value]: [string, string]): boolean {
  const protocols = name === 'sec-websocket-protocol' ? value.split(/\s*,\s*/) : [];
  return protocols.some((it, index) => !/^[\w!#$%&'*+.^`|~-]+$/.test(it) || protocols.indexOf(it) < index);
}

function check(settings: Settings): string[] {
  const { source, target, key, start, rangeStart, previous, sparse, stream } = settings;
  const redis = targetsRedis(settings);
  const problems = [
    source.length === 0 && '--source is needed: the URL of the raw feed, such as ws://raw.example/feed',
    [...source, ...target].some((it) => !isRedis(it) && it.includes('#')) &&
      '--source and --target: a WebSocket URL cannot hold #. Write it as %23',
    [...settings.sourceHeader, ...settings.targetHeader].some(isBadProtocolList) &&
      'Sec-WebSocket-Protocol: expected different names, such as v1.feed, without spaces, / or =',
    [rangeStart, previous, sparse].filter(Boolean).length > 1 &&
      '--range-start, --previous and --sparse are different rules: choose one',
    key.length > 0 && start !== 'auto' && '--start is one position, but --key gives each key its own',
    key.length > 0 && usesCursor(settings) && `${CURSOR} is one position, but --key gives each key its own`,
    target.length > 1 && !redis && '--target: give one. Other readers can subscribe to /ordered',
    redis && !stream && '--stream is needed with a Redis --target',
    !redis && stream && '--stream needs a Redis URL in --target',
    settings.redisCluster &&
      /[{}]/.test(stream?.replace(/^([^{}]*)\{[^{}]+\}/, '$1') ?? '') &&
      '--stream: in a cluster, braces may only enclose one hash tag',
    redis &&
      settings.unsequenced === 'forward' &&
      '--unsequenced forward: a Redis --target takes only numbered messages, since it stores each once',
  ];
  return [
    ...problems.filter((problem) => typeof problem === 'string'),
    ...checkRedisSettings({ ...settings, redisUrl: redis ? target : [] }, '--target'),
  ];
}

export const command: Command<typeof options> = {
  name: 'ws-reorderer',
  summary: 'Reads a WebSocket feed whose messages arrive out of order, and passes them on in sequence.',
  envPrefix: 'REORDERER_',
  options,
  examples: {
    'Order messages such as {"id": 7} from one server to another':
      'ws-reorderer --source ws://raw.example/feed --target ws://ordered.example/in',
    'Order each product on its own, for subscribers of /ordered':
      'ws-reorderer --source wss://raw.example/feed --sequence seq --key product_id --unsequenced ignore',
    'Append to a Redis Stream; start it twice to outlive a machine':
      'ws-reorderer --source ws://raw.example/feed --target redis://127.0.0.1:6379 --stream feed',
  },
  check,
};
