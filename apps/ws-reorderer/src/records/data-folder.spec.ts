import { Database } from '@evenkeel/database';
import { createLog } from '@evenkeel/logging';
import { tempDir } from '@evenkeel/testing';
import fc from 'fast-check';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Cursor } from './cursor';
import { DataFolder } from './data-folder';
import { lock } from './lock';

const log = createLog('test', 'silent');

test('is locked from within, however long its path, and not by the remains of a dead process', async () => {
  const path = join(tempDir(), 'deep'.repeat(40));
  mkdirSync(path);
  writeFileSync(join(path, 'lock-dead'), '');
  await DataFolder.open(path);
  await expect(DataFolder.open(path)).rejects.toThrow('in use by another process');
  expect(readdirSync(path).sort()).toEqual(['format', expect.stringMatching(/^lock-[\da-f-]{36}$/)]);
});

test("the lock is granted when SQLite's is, whoever comes and goes", async () => {
  async function compare(steps) {
    const folder = tempDir();
    const openDatabase = () => Database.open({ path: join(folder, 'db'), migrations: [] }).catch(() => undefined);
    let holders = [];
    for (const step of [...steps, 'go']) {
      if (step === 'go') {
        // A closed server leaves its socket in the folder, as a killed process does.
        for (const holder of holders.splice(0)) await holder.close();
        continue;
      }
      const [ours, theirs] = [await lock(folder), await openDatabase()];
      expect(Boolean(ours)).toBe(Boolean(theirs));
      if (ours) holders = [ours, theirs];
    }
  }
  const steps = fc.array(fc.constantFrom('come', 'go'), { minLength: 5, maxLength: 6 });
  // Side by side, since SQLite takes half a second to refuse.
  await Promise.all(fc.sample(steps, { seed: 1, numRuns: 4 }).map(compare));
});

test('of any number that start together, at most one gets the lock', async () => {
  const folder = tempDir();
  for (let count = 1; count < 10; count++) {
    const holders = (await Promise.all(Array.from({ length: count }, () => lock(folder)))).filter(Boolean);
    expect(holders.length).toBeLessThan(2);
    holders[0]?.close();
  }
});

test('refuses a folder of another format', async () => {
  const path = tempDir();
  writeFileSync(join(path, 'format'), '2\n');
  await expect(DataFolder.open(path)).rejects.toThrow('another version');
});

test('a cursor is exact past 2^53, can be written by hand, and is not guessed at', async () => {
  const folder = await DataFolder.open(tempDir());
  await (await Cursor.load(folder, log)).close(2n ** 53n + 1n);
  expect((await Cursor.load(folder, log)).stored).toBe(2n ** 53n + 1n);
  writeFileSync(join(folder.path, 'cursor'), '\ufeff 42\r\n');
  expect((await Cursor.load(folder, log)).stored).toBe(42);
  writeFileSync(join(folder.path, 'cursor'), '');
  await expect(Cursor.load(folder, log)).rejects.toThrow('must hold a whole number');
});
