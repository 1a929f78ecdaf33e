import { measure } from './measure';
import { report } from './report';

const contender = (name, ...values) => ({ name, run: async () => values.shift() });
const table = async (workload) => {
  const full = { name: 'W', unit: 'msg/s', better: 'higher', ...workload };
  return report(full, await measure(full, 3)).split('\n');
};

test('compares the median with that of the best peer', async () => {
  const peers = [contender('slow', 1, 1, 1), contender('fast', 100, 90, 110)];
  const [ours] = await table({ ours: [contender('us', 900, 250, 200)], peers, target: 3 });
  expect(ours).toBe('| W | us | 250 msg/s | 200 to 900 | 2.50× | ≥ 3×: **missed** |  |');
});

test('with no peers, judges the figure itself', async () => {
  const [ours] = await table({ ours: [contender('us', 90, 80, 70)], unit: 'MiB', better: 'lower', target: 100 });
  expect(ours).toBe('| W | us | 80 MiB | 70 to 90 |  | ≤ 100 MiB: met |  |');
});

test('names a missing peer, and gives no ratio without it', async () => {
  const absent = { ...contender('absent'), needs: [{ name: 'X', find: () => undefined, apt: 'x', brew: 'x' }] };
  const rows = await table({
    ours: [contender('us', 2, 2, 2)],
    peers: [contender('slow', 1, 1, 1), absent],
    target: 2,
  });
  expect(rows[0]).toBe('| W | us | 2 msg/s | 2 to 2 |  |  |  |');
  expect(rows[2]).toContain('apt-get install x');
});
