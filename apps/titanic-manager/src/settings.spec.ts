import { readSettings } from '@evenkeel/config';
import { command } from './settings';

const KEY = 'rq:rM>}U?@Lns47E1%kR.o@n%FcmmsL/@{H8]yf7';
const CURVE = ['--curve-secret-key', KEY, '--curve-allow', KEY];

test.each([
  ['tcp://localhost:19032', 'tcp://127.0.0.1:19032'],
  [' TCP://LocalHost:0 ', 'tcp://127.0.0.1:*'],
  ['127.0.0.1:*', 'tcp://127.0.0.1:*'],
  ['tcp://[::1]:1', 'tcp://[::1]:1'],
  ['ipc:///run/Titanic', 'ipc:///run/Titanic'],
])('the address %j is %s', (typed, address) => {
  expect(readSettings(command, ['--intake', typed]).settings.intake).toBe(address);
});

test.each([
  [['--pub', 'tcp://127.0.0.1:70000'], '--pub: expected a ZeroMQ address'],
  [['--subject', 'tcp://*:19031'], 'needs a host and a port'],
  [['--pull', 'tcp://*:19035', '--api-token', 'x'], '--pull tcp://*:19035 is open to other machines'],
  [['--pull', 'tcp://*:19035', ...CURVE, '--plain-digitalpy'], 'is open to other machines'],
  [['--curve-secret-key', KEY], 'go together'],
  [['--curve-allow', KEY], 'go together'],
  [['--curve-allow', 'short'], 'a key of 40 characters'],
])('%j is refused', (args, problem) => {
  expect(readSettings(command, args).problems).toEqual([expect.stringContaining(problem)]);
});

test.each([[CURVE], [['--allow-anonymous']]])('with %j, sockets may be open to other machines', (args) => {
  expect(readSettings(command, ['--broker', 'tcp://*:5555', ...args]).problems).toEqual([]);
});
