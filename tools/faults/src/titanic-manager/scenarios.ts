import { freePort, POSTGRES, PostgresServer, PYZMQ, until } from '@evenkeel/testing';
import { Dealer, Push } from 'zeromq';
import type { Instance } from '../instance';
import type { Rig } from '../rig';
import type { PlantedBug, Scenario, Trial } from '../scenario';
import { digitalPyLoad, DURABLE_FLOW, type Addresses } from './digitalpy';
import { closing, SENDS_AT_ONCE, type Load } from './load';
import { batchedLoad, plainClient, plainLoad } from './requests';

const OVERSIZE = Buffer.alloc(16 * 1024 * 1024 + 1, 'x');
const SOCKETS = ['broker', 'intake', 'dispatch', 'pull', 'pub'] as const;

interface Manager {
  instance: Instance;
  at: Addresses & { broker: string };
}

async function startManager(rig: Rig, ...flags: (string | number)[]): Promise<Manager> {
  const at = {} as Manager['at'];
  for (const flag of SOCKETS) at[flag] = `tcp://127.0.0.1:${await freePort()}`;
  const retries = ['--ack-timeout', '2s', '--retry-delay', '100ms'];
  const retentions = rig.isSoak ? ['--retention', '10s', '--reply-retention', '20s'] : [];
  const addresses = SOCKETS.flatMap((flag) => [`--${flag}`, at[flag]]);
  return { at, instance: await rig.instance([...addresses, ...retries, ...retentions, ...flags]) };
}

const linkTo = async (rig: Rig, address: string): Promise<string> =>
  `tcp://127.0.0.1:${await rig.link(Number(new URL(address).port))}`;

function addBadRequests(rig: Rig, { at }: Manager): void {
  const ask = plainClient(at.broker);
  const raw = closing(new Dealer(SENDS_AT_ONCE));
  raw.connect(at.broker);
  rig.fault('bad input', async () => {
    for (const frames of [['junk'], ['', 'MDPW01', '\x03'], ['', 'EKT01', 'SUBMIT', '\0\0\0\x09cut']])
      await raw.send(frames);
    for (const [service, body] of [['plain', OVERSIZE] as const, ['mmi.reserved', 'x'] as const]) {
      const [status] = await ask('titanic.request', service, body);
      if (status === '200') rig.violation('wrong', `a bad request to ${service} was confirmed`);
    }
  });
}

/** Once the loads have ended, the managers must be ready, with nothing left over and no healthy message dead. */
function trialOf(rig: Rig, loads: Load[]): Trial {
  return {
    acknowledged: () => loads.reduce((sum, load) => sum + load.acknowledged(), 0),
    async finish() {
      await Promise.all(loads.map((load) => load.finish()));
      if (rig.violations.length > 0) return;
      for (const { service } of rig.instances) {
        await until(async () => {
          const stats = await service.json<{ pending: number; inFlight: number }>('/stats');
          if (stats.pending + stats.inFlight > 0) throw new Error(JSON.stringify(stats));
          return (await service.fetch('/readyz')).ok;
        }).catch((error: Error) => rig.violation('recovery', `not idle and ready: ${String(error.cause)}`));
        const letters = await service.json<{ kind: string }[]>('/dead-letters?limit=1000');
        const healthy = letters.find(({ kind }) => kind !== 'malformed');
        if (healthy) rig.violation('lost', `a healthy message died: ${JSON.stringify(healthy).slice(0, 300)}`);
      }
    },
  };
}

/** What a dead manager held counts as done. */
const FORGETS_ORPHANS: PlantedBug = {
  breaks: 'lost',
  find: "CASE state WHEN 'held' THEN 'waiting' ELSE 'delayed' END",
  replace: "'done'",
};

const onSqlite: Scenario = {
  name: 'requests on SQLite',
  async start(rig) {
    const manager = await startManager(rig);
    const brokers = [await linkTo(rig, manager.at.broker)];
    addBadRequests(rig, manager);
    const [batched, plain] = rig.isSoak ? [400, 50] : [2000, 100];
    return trialOf(rig, [batchedLoad(rig, brokers, batched), plainLoad(rig, brokers, plain)]);
  },
  plantedBugs: [
    // It strikes in every commit, since on a busy machine a whole run can have fewer than ten.
    { breaks: 'lost', find: 'WHERE true', replace: 'WHERE key > 0' },
    {
      breaks: 'wrong',
      find: 'return end - body.length + 1;',
      replace: 'return end - body.length + (end % 97 ? 1 : 0);',
    },
    { breaks: 'repeated', find: 'UNIQUE INDEX message_id', replace: 'INDEX message_id' },
    { breaks: 'recovery', find: 'if (retriesAreDue)', replace: 'if (false)' },
  ],
};

const digitalPy: Scenario = {
  name: 'DigitalPy work with pyzmq workers',
  needs: [PYZMQ],
  async start(rig) {
    const { instance, at } = await startManager(rig, '--prefetch', 64, '--require-ack', DURABLE_FLOW);
    const inputs = [at.intake, at.pull].map((address) => {
      const socket = closing(new Push(SENDS_AT_ONCE));
      socket.connect(address);
      return socket;
    });
    rig.fault('bad input', async (lasting) => {
      for (const socket of inputs) for (const frame of ['no~frame', OVERSIZE]) await socket.send(frame);
      await lasting();
    });
    return trialOf(rig, [await digitalPyLoad(rig, instance, at, 500)]);
  },
  plantedBugs: [
    FORGETS_ORPHANS,
    {
      breaks: 'repeated',
      find: 'if (!await this.subscribers.publish(',
      replace: '$&message.body) || !await this.subscribers.publish(',
    },
  ],
};

const onPostgres: Scenario = {
  name: 'requests through two managers on PostgreSQL',
  needs: [POSTGRES],
  async start(rig) {
    const server = await PostgresServer.start();
    rig.fault('PostgreSQL crash', async (lasting) => {
      await server.kill();
      await lasting();
      await server.start();
    });
    const start = async (): Promise<Manager> =>
      startManager(rig, '--database-url', server.url.replace(`:${server.port}`, `:${await rig.link(server.port)}`));
    const managers = [await start(), await start()];
    for (const manager of managers) addBadRequests(rig, manager);
    const brokers = managers.map(({ at }) => at.broker);
    return trialOf(rig, [batchedLoad(rig, brokers, 600), plainLoad(rig, brokers, 50)]);
  },
  plantedBugs: [FORGETS_ORPHANS],
};

export const scenarios: Scenario[] = [onSqlite, digitalPy, onPostgres];
