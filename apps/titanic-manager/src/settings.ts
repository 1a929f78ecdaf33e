import {
  duration,
  group,
  integer,
  list,
  option,
  section,
  text,
  timeout,
  toggle,
  url,
  valueType,
  type Command,
  type SettingsOf,
} from '@evenkeel/config';
import { isLoopback, serviceOptions } from '@evenkeel/service';
import { z } from 'zod';
import type { Kind, Policy } from './core/lane';

const TCP = /^(?:tcp:\/\/)?(\*|[\w.-]+|\[[\da-f:.]+\]):(\*|\d{1,5})\/?$/i;

const address = valueType('ADDRESS', 'a ZeroMQ address such as tcp://127.0.0.1:5555 or ipc:///run/titanic', (typed) => {
  if (/^ipc:\/\/./i.test(typed)) return `ipc${typed.slice(3)}`;
  const [, host, port] = TCP.exec(typed) ?? [];
  if (!host || Number(port) > 65_535) return undefined;
  // libzmq takes a name in a bind address for that of a network interface.
  return `tcp://${host.toLowerCase() === 'localhost' ? '127.0.0.1' : host}:${Number(port) || '*'}`;
});

const key = valueType('KEY', 'a key of 40 characters, as "titanic-manager keygen" prints them', (typed) =>
  /^[\da-z.\-:+=^!/*?&<>()[\]{}@%$#]{40}$/i.test(typed) ? typed : undefined,
);

const attempts = integer(1, 1_000_000);

const policies = z.record(
  z.string(),
  z
    .strictObject({
      'ack-timeout': timeout,
      'retry-delay': timeout,
      'max-retry-delay': timeout,
      'max-attempts': attempts,
    })
    .partial(),
);

const options = {
  ...group('Majordomo', {
    broker: option(address, 'ROUTER for Majordomo, Titanic and evenkeel/titanic peers.', 'tcp://127.0.0.1:5555'),
    heartbeatMs: option(timeout, 'How often workers beat. An idle one that misses three is dropped.', '2500ms'),
  }),
  ...group('DigitalPy', {
    intake: option(address, 'PULL for work to store and dispatch.', 'tcp://127.0.0.1:19032'),
    subject: option(address, "Also take work from this Subject's PUSH socket, as its only worker."),
    dispatch: option(address, 'PUSH that RoutingWorkers connect to.', 'tcp://127.0.0.1:19033'),
    pull: option(
      address,
      "PULL for results and acknowledgements: the Integration Manager's input.",
      'tcp://127.0.0.1:19035',
    ),
    pub: option(address, "XPUB for subscribers: the Integration Manager's output.", 'tcp://127.0.0.1:19034'),
    prefetch: option(
      integer(1, 4096),
      'Unacknowledged messages for each connected worker, and for each durable topic.',
      '4',
    ),
    subscriberGraceMs: option(duration, 'How long a frame waits for a subscriber before it is kept as unheard.', '10s'),
    requireAck: list(text('PREFIX'), 'Publish frames that start with this until a subscriber sends "received".'),
  }),
  ...group('Retries', {
    ackTimeoutMs: option(timeout, 'How long a worker has to acknowledge a message.', '30s'),
    retryDelayMs: option(timeout, 'The wait before the first retry. It doubles with each failure.', '1s'),
    maxRetryDelayMs: option(timeout, 'The longest wait before a retry.', '5m'),
    maxAttempts: option(attempts, 'Attempts before a message is a dead letter.', '5'),
    services: section(policies, 'The four settings above for single services, by name.'),
    flows: section(policies, 'The same for single DigitalPy flows.'),
  }),
  ...group('Storage', {
    retentionMs: option(duration, 'How long processed ids and unheard frames are kept.', '24h'),
    replyRetentionMs: option(duration, 'How long a reply that nobody closes is kept.', '7d'),
    maxBacklog: option(integer(1), 'Unfinished messages at which no more are taken.', '5000000'),
    databaseUrl: option(url('postgres', 'postgresql'), 'Store in PostgreSQL, which several managers can share.'),
  }),
  ...group('CURVE', {
    curveSecretKey: option(key, "Encrypt the ZeroMQ sockets with this key, the manager's own."),
    curveAllow: list(key, 'The public key of a peer that may connect.', { commas: true }),
    plainDigitalpy: toggle("Leave DigitalPy's sockets without CURVE, for stock peers."),
  }),
  ...serviceOptions('titanic-manager', 4200),
};

export type Settings = SettingsOf<typeof options>;

function check(settings: Settings): string[] {
  const { curveSecretKey, curveAllow, plainDigitalpy, allowAnonymous, subject } = settings;
  const problems: string[] = [];
  if (!curveSecretKey !== (curveAllow.length === 0)) problems.push('--curve-secret-key and --curve-allow go together');
  if (subject?.includes('*')) problems.push('--subject is connected to, so it needs a host and a port');
  for (const flag of ['broker', 'intake', 'dispatch', 'pull', 'pub'] as const) {
    const host = TCP.exec(settings[flag])?.[1];
    const hasCurve = curveSecretKey && (flag === 'broker' || !plainDigitalpy);
    if (host === undefined || isLoopback(host) || hasCurve || allowAnonymous) continue;
    problems.push(
      `--${flag} ${settings[flag]} is open to other machines: secure it with --curve-secret-key, or accept that with --allow-anonymous`,
    );
  }
  return problems;
}

export const command: Command<typeof options> = {
  name: 'titanic-manager',
  summary: 'A durable ZeroMQ broker: it stores each message, and delivers it until a worker acknowledges it.',
  envPrefix: 'TITANIC_',
  options,
  examples: {
    'Serve Majordomo and Titanic peers on port 5555': 'titanic-manager',
    "Stand between a DigitalPy application's Subject and its workers":
      'titanic-manager --subject tcp://127.0.0.1:19031',
    'Make a CURVE key pair': 'titanic-manager keygen',
  },
  check,
};

export function policyOf(settings: Settings, kind: Kind, name: string): Policy {
  const own = kind === 'service' ? settings.services?.[name] : settings.flows?.[name.split('~')[0]!];
  return {
    ackTimeoutMs: own?.['ack-timeout'] ?? settings.ackTimeoutMs,
    firstMs: own?.['retry-delay'] ?? settings.retryDelayMs,
    maxMs: own?.['max-retry-delay'] ?? settings.maxRetryDelayMs,
    maxAttempts: own?.['max-attempts'] ?? settings.maxAttempts,
  };
}

/** How often deadlines are looked at: often enough for the shortest of them. */
export function tickMsOf({ ackTimeoutMs, retryDelayMs, services = {}, flows = {} }: Settings): number {
  const own = [...Object.values(services), ...Object.values(flows)].flatMap((it) => [
    it['ack-timeout'],
    it['retry-delay'],
  ]);
  return Math.max(
    10,
    Math.min(100, ...[ackTimeoutMs, retryDelayMs, ...own].map((ms = Infinity) => Math.floor(ms / 4))),
  );
}
