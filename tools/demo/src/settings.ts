import { choice, group, integer, option, text, toggle, url, type Command, type SettingsOf } from '@evenkeel/config';
import { LOG_LEVELS } from '@evenkeel/logging';

const options = {
  portOffset: option(integer(0, 40_000), 'Added to every port, when the usual ones are taken.', '0'),
  dataDir: option(text('FOLDER'), 'Where the services store their data.', './data/demo'),
  logLevel: option(choice(LOG_LEVELS), 'The least that is logged, to stderr.', 'info'),
  ...group('Traffic for services that run elsewhere', {
    trafficOnly: toggle('Start no service.'),
    host: option(text('ADDRESS'), 'Address of the raw feed (port 4101) and the ordered server (4102).', '127.0.0.1'),
    queueUrl: option(url('http'), 'The queue-processor to send messages to.'),
    titanicBroker: option(url('tcp'), 'The titanic-manager to send work to.'),
    ratesUrl: option(url('http'), 'The rates-proxy to read rates from.'),
  }),
};

export type Settings = SettingsOf<typeof options>;

export const command: Command<typeof options> = {
  name: 'evenkeel',
  summary: 'Runs the four services and the One-Frame mock, with a little demo traffic.',
  envPrefix: 'EVENKEEL_',
  options,
  examples: {
    'On the usual ports': 'evenkeel',
    'Beside another copy': 'evenkeel --port-offset 10 --data-dir ./data/second',
  },
};
