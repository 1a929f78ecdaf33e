import { Child, freePort, onCleanUp, onPath, tempDir, until, type Program } from '@evenkeel/testing';
import { connect as connectAmqp } from 'amqplib';
import { AckPolicy, connect as connectNats, RetentionPolicy, StorageType } from 'nats';
import { existsSync, writeFileSync } from 'node:fs';
import { IN_FLIGHT, Load } from './load';

/** Debian's script on the PATH changes user, and this is the one that it then runs. */
const DEBIAN_RABBITMQ = '/usr/lib/rabbitmq/bin/rabbitmq-server';

export const RABBITMQ: Program = {
  name: 'RabbitMQ',
  find: () => (existsSync(DEBIAN_RABBITMQ) ? DEBIAN_RABBITMQ : onPath('rabbitmq-server')),
  apt: 'rabbitmq-server',
  brew: 'rabbitmq',
};

export const NATS: Program = {
  name: 'NATS',
  find: () => onPath('nats-server') ?? ['/usr/sbin/nats-server'].find((path) => existsSync(path)),
  apt: 'nats-server',
  brew: 'nats-server',
};

async function startRabbit(): Promise<string> {
  const [home, port, mapperPort, nodePort] = [tempDir(), await freePort(), await freePort(), await freePort()];
  writeFileSync(
    `${home}/rabbitmq.conf`,
    `listeners.tcp.1 = 127.0.0.1:${port}\ndistribution.listener.interface = 127.0.0.1\n`,
  );
  // Erlang would otherwise start a port mapper that listens everywhere and outlives the run.
  new Child('epmd', ['-address', '127.0.0.1', '-port', mapperPort]);
  const env = {
    HOME: home,
    ERL_EPMD_PORT: String(mapperPort),
    ERL_EPMD_ADDRESS: '127.0.0.1',
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: '-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}',
    RABBITMQ_NODENAME: 'bench@localhost',
    RABBITMQ_DIST_PORT: String(nodePort),
    RABBITMQ_CONFIG_FILE: `${home}/rabbitmq.conf`,
    RABBITMQ_MNESIA_BASE: `${home}/data`,
    RABBITMQ_LOG_BASE: `${home}/log`,
    RABBITMQ_ENABLED_PLUGINS_FILE: `${home}/plugins`,
    // Makes the script become the server, so that ending it ends that.
    RUNNING_UNDER_SYSTEMD: 'true',
  };
  const server = new Child(RABBITMQ.find()!, [], { env, cwd: home });
  await until(() => server.hasExited || server.stdout.includes('completed with'), 60_000);
  if (server.hasExited) throw new Error(`RabbitMQ did not start:\n${server.stdout}${server.stderr}`);
  return `amqp://127.0.0.1:${port}`;
}

/** As its docs advise for throughput: a connection each way, streamed confirms, and acknowledgements in batches. */
export async function rabbitThroughput(count: number): Promise<number> {
  const url = await startRabbit();
  const connections = [await connectAmqp(url, { noDelay: true }), await connectAmqp(url, { noDelay: true })] as const;
  for (const connection of connections) onCleanUp(() => connection.close());
  const [publisher, consumer] = [await connections[0].createConfirmChannel(), await connections[1].createChannel()];
  await publisher.assertQueue('bench', { durable: true, arguments: { 'x-queue-type': 'quorum' } });
  await consumer.prefetch(IN_FLIGHT);

  const load = new Load(count);
  let acknowledging: NodeJS.Immediate | undefined;
  await consumer.consume('bench', (message) => {
    load.handled(message!.content);
    clearImmediate(acknowledging);
    acknowledging = setImmediate(() => consumer.ack(message!, true));
  });
  const publish = (body: Buffer): Promise<void> =>
    new Promise((resolve, reject) =>
      publisher.sendToQueue('bench', body, { persistent: true }, (error) =>
        error ? reject(error as Error) : resolve(),
      ),
    );
  return load.run(publish, () => until(async () => (await consumer.checkQueue('bench')).messageCount === 0));
}

export async function natsThroughput(count: number): Promise<number> {
  const port = await freePort();
  const server = new Child(NATS.find()!, [
    '--addr',
    '127.0.0.1',
    '--port',
    port,
    '--jetstream',
    '--store_dir',
    tempDir(),
  ]);
  await until(() => server.stderr.includes('Server is ready'));
  const servers = `127.0.0.1:${port}`;
  const connections = [await connectNats({ servers }), await connectNats({ servers })] as const;
  for (const connection of connections) onCleanUp(() => connection.close());
  const admin = await connections[0].jetstreamManager();
  await admin.streams.add({
    name: 'bench',
    subjects: ['bench'],
    storage: StorageType.File,
    retention: RetentionPolicy.Workqueue,
  });
  await admin.consumers.add('bench', {
    durable_name: 'worker',
    ack_policy: AckPolicy.Explicit,
    max_ack_pending: 4 * IN_FLIGHT,
  });

  const load = new Load(count);
  const consumer = await connections[1].jetstream().consumers.get('bench', 'worker');
  const consuming = await consumer.consume({
    max_messages: IN_FLIGHT,
    callback: (message) => {
      load.handled(message.data);
      message.ack();
    },
  });
  onCleanUp(() => consuming.stop());
  const stream = connections[0].jetstream();
  return load.run(
    (body) => stream.publish('bench', body),
    () => until(async () => (await admin.consumers.info('bench', 'worker')).num_ack_pending === 0),
  );
}
