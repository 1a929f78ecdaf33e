import { loadSettings } from '@evenkeel/config';
import { createLog, messageOf } from '@evenkeel/logging';
import { join } from 'node:path';
import { serveOrderChecker, serveRawFeed } from './feed-traffic';
import { Fleet, type Member } from './fleet';
import { readRates, sendMessages } from './http-traffic';
import { command } from './settings';
import { submitAndWork } from './work-traffic';

const { settings, warnings } = loadSettings(command);
const log = createLog('demo', settings.logLevel);
for (const problem of warnings) log.warn('variable ignored', { problem });

const portOf = (usual: number): number => usual + settings.portOffset;
const local = (scheme: string, usual: number): string => `${scheme}://127.0.0.1:${portOf(usual)}`;

function service(bin: string, usualPort: number, flags: Member['flags'] = {}): Member {
  const common = { 'data-dir': join(settings.dataDir, bin), 'log-level': settings.logLevel };
  return { bin, port: portOf(usualPort), flags: { ...flags, ...common } };
}

const members: Member[] = [
  { bin: 'one-frame-mock', port: portOf(8088), flags: {} },
  service('ws-reorderer', 4100, { source: local('ws', 4101), target: local('ws', 4102), 'gap-timeout': '2s' }),
  service('queue-processor', 4000),
  service('titanic-manager', 4200, {
    broker: local('tcp', 5555),
    intake: local('tcp', 19032),
    dispatch: local('tcp', 19033),
    pub: local('tcp', 19034),
    pull: local('tcp', 19035),
  }),
  service('rates-proxy', 8080, { 'one-frame-url': local('http', 8088), 'one-frame-token': 'demo' }),
];

const welcome = `
Evenkeel is running, with demo traffic. Each address has a live status page.

  ws-reorderer     ${local('http', 4100)}   puts a shuffled feed in order
  queue-processor  ${local('http', 4000)}   prints stored messages here, one a second
  titanic-manager  ${local('http', 4200)}   retries the work of a worker that sometimes fails
  rates-proxy      ${local('http', 8080)}   serves rates from one upstream call

Try these in another terminal. Ctrl-C stops everything.

  curl "${local('http', 4000)}/receive-message?message=hello&queue=orders"
  curl "${local('http', 8080)}/rates?from=USD&to=JPY"
`;

const fleet = new Fleet(settings.trafficOnly ? [] : members);

async function run(): Promise<void> {
  await serveRawFeed(settings.host, portOf(4101));
  await serveOrderChecker(settings.host, portOf(4102), log);
  await fleet.untilAlive();
  if (!settings.trafficOnly) console.log(welcome);
  sendMessages(settings.queueUrl ?? local('http', 4000), log);
  readRates(settings.ratesUrl ?? local('http', 8080), log);
  submitAndWork(settings.titanicBroker ?? local('tcp', 5555), log);
}

const failure = await new Promise<string | undefined>((stop) => {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop(undefined));
  void fleet.firstExit.then((bin) => stop(`${bin} has ended`));
  run().catch((error) => stop(messageOf(error)));
});
await fleet.stop();
if (failure) console.error(`evenkeel stopped: ${failure}. If a port is in use, try: npm start -- --port-offset 10`);
process.exit(failure ? 1 : 0);
