import { onCleanUp, until } from '@evenkeel/testing';
import { Dealer, Pull, Push } from 'zeromq';
import { range, TestManager } from './testing/manager.fixture';

const MIB = 1024 * 1024;
const frameOf = (header, bytes) => Buffer.concat([Buffer.from(header)], bytes);

let manager;
beforeAll(async () => {
  manager = await TestManager.start('--subscriber-grace', '1h', '--ack-timeout', '500ms', '--retry-delay', '20ms');
});

function connected(socket, address) {
  socket.linger = 0;
  socket.connect(address);
  onCleanUp(() => socket.close());
  return socket;
}

test('a DigitalPy frame over 16 MiB is dropped, and the one behind it is taken', async () => {
  for (const address of [manager.at.intake, manager.at.pull]) {
    const socket = connected(new Push(), address);
    await socket.send(frameOf('Large~~~~do~~', 16 * MIB + 1));
    await socket.send('Small~~~~do~~');
  }
  await manager.shows('/stats', { malformed: 2, accepted: 1, published: { waiting: 1 } });
});

test('past 64 MiB of frames that wait for subscribers, the oldest of the longest line become unheard', async () => {
  const pull = connected(new Push(), manager.at.pull);
  await pull.send('Short~~~~done~short~');
  for (const id of range(16)) await pull.send(frameOf(`Long~~~~done~${id}~`, 4 * MIB));
  await manager.shows('/unheard', { length: 2, 0: { id: '0' }, 1: { id: '1' } });
});

test('a worker that has stopped reading is sent no more than a bounded queue', async () => {
  const frozen = connected(new Pull({ receiveHighWaterMark: 1, receiveBufferSize: 4096 }), manager.at.dispatch);
  const healthy = connected(new Pull(), manager.at.dispatch);
  const [intake, pull] = [manager.at.intake, manager.at.pull].map((it) => connected(new Push(), it));
  void (async () => {
    for await (const [frame] of healthy)
      await pull.send(frame.subarray(0, 40).toString().replace('~do~', '~received~'));
  })();
  await manager.shows('/stats', { workers: 2 });
  for (const id of range(1000)) await intake.send(frameOf(`Frozen~~~~do~${id}~`, 32 * 1024));
  await manager.shows('/requests/999', { state: 'processed' });
  await manager.lane('Frozen', { pending: 0, inFlight: 0, dead: 0 });

  frozen.receiveTimeout = 300;
  let queued = 0;
  while (await frozen.receive().catch(() => false)) queued++;
  expect(queued).toBeLessThan(600);
});

test('past 64 MiB of plain requests, more are dropped', async () => {
  const own = await TestManager.start();
  const client = connected(new Dealer(), own.at.broker);
  for (let count = 0; count < 9; count++) await client.send(['', 'MDPC01', 'busy', Buffer.alloc(7.5 * MIB)]);
  await own.shows('/stats', { malformed: 1 });
  let served = 0;
  own.worker('busy', () => void served++);
  await until(() => served === 8);
  expect(own.service.logged('malformed message')).toMatchObject([{ problem: expect.stringContaining('too many') }]);
});
