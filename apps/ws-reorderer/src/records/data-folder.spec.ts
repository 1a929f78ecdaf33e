import { createLog } from '@evenkeel/logging';
import { tempDir } from '@evenkeel/testing';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Cursor } from './cursor';
import { DataFolder } from './data-folder';

const log = createLog('test', 'silent');

test('is locked from within, however long its path, and not by the remains of a dead process', async () => {
  const path = join(tempDir(), 'deep'.repeat(40));
  mkdirSync(path);
  writeFileSync(join(path, 'lock-dead'), '');
  await DataFolder.open(path);
  await expect(DataFolder.open(path)).rejects.toThrow('in use by another process');
  expect(readdirSync(path).sort()).toEqual(['format', expect.stringMatching(/^lock-[\da-f-]{36}$/)]);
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
