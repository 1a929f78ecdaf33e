import {
  addressOptions,
  integer,
  listeningUrl,
  loadSettings,
  option,
  orWord,
  portInUse,
  token,
} from '@evenkeel/config';
import { createLog } from '@evenkeel/logging';
import { createServer } from 'node:http';
import { Mock } from './mock';

const name = 'one-frame-mock';
const { settings, warnings } = loadSettings({
  name,
  summary: 'Stands in for the One-Frame rates service, with its quirks, and fails on request.',
  envPrefix: 'ONE_FRAME_',
  options: {
    ...addressOptions(8088),
    token: option(token, 'What the "token" header must hold.', 'demo'),
    quota: option(orWord(integer(0), 'none', Infinity), 'Calls allowed in each day since the start.', '1000'),
  },
  examples: {
    'Serve rates': name,
    'Ask for one': "curl -H 'token: demo' 'localhost:8088/rates?pair=USDJPY'",
    'Make it hang, until ?mode=none': "curl -X PUT 'localhost:8088/fault?mode=hang'",
  },
});

const log = createLog(name, 'info');
for (const problem of warnings) log.warn('variable ignored', { problem });
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(0));

const mock = new Mock(settings, log);
const server = createServer((request, response) => mock.handle(request, response));
server.on('error', (error) => {
  process.stderr.write(`${name} cannot start: ${portInUse(error, settings.port) ?? error.message}\n`);
  process.exit(1);
});
server.listen(settings.port, settings.host, () => {
  log.info('listening', { url: listeningUrl('http', settings.host, server) });
});
