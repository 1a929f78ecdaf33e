import { createLog } from '@evenkeel/logging';
import { tempDir, until } from '@evenkeel/testing';
import { appendFileSync, mkdirSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { range } from '../peers.fixture';
import { SetAside } from './set-aside';

const load = (path, maxBytes = 1e9) => SetAside.load(path, maxBytes, createLog('test', 'silent'));
const add = (store, numbers) =>
  numbers.forEach((it) => store.add({ data: Buffer.from(`é\n${it}`), binary: false }, 'late'));

async function readAll(store, order) {
  const numbers = [];
  for (let after, more = true; more;) {
    const page = await store.page({ limit: 7, after, order });
    numbers.push(...page.records.map(({ message }) => Number(message.slice(2))));
    [after, more] = [page.records.at(-1)?.id, page.more];
  }
  return numbers;
}

test('keeps the newest within its size, and pages both ways', async () => {
  const path = tempDir();
  const store = await load(path, 8000);
  add(store, range(1, 500));
  await store.drain();

  const folder = join(path, 'set-aside');
  const bytes = readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
  expect(bytes).toBeGreaterThan(6000);
  expect(bytes).toBeLessThanOrEqual(8000);
  const kept = await readAll(store, 'oldest');
  expect(kept).toEqual(range(kept[0], 500));
  expect(await readAll(store, 'newest')).toEqual(kept.toReversed());
});

test('goes on after a line that a crash has torn', async () => {
  const path = tempDir();
  const before = await load(path);
  add(before, [1, 2]);
  await before.drain();
  appendFileSync(join(path, 'set-aside/000000000000001.ndjson'), '{"id":3,"at');

  const after = await load(path);
  add(after, [3]);
  await after.drain();
  expect(await readAll(after, 'oldest')).toEqual([1, 2, 3]);
});

test('says so while it cannot write, and loses nothing', async () => {
  const path = tempDir();
  const store = await load(path);
  rmSync(join(path, 'set-aside'), { recursive: true });
  add(store, [1, 2]);
  await until(() => store.whyFailing?.includes('ENOENT'));
  mkdirSync(join(path, 'set-aside'));
  await store.drain();
  expect([store.whyFailing, await readAll(store, 'oldest')]).toEqual([undefined, [1, 2]]);
});
