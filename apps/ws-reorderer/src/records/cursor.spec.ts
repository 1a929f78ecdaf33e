import { createLog } from '@evenkeel/logging';
import { onCleanUp, tempDir } from '@evenkeel/testing';
import { Cursor } from './cursor';
import { openDatabase } from './database';

const log = createLog('test', 'silent');

test('a cursor is exact past 2^53, and is not guessed at', async () => {
  const database = await openDatabase(tempDir());
  onCleanUp(() => database.close());
  await (await Cursor.load(database, log)).close(2n ** 53n + 1n);
  expect((await Cursor.load(database, log)).stored).toBe(2n ** 53n + 1n);
  await database.writeOne("UPDATE cursor SET position = ''");
  await expect(Cursor.load(database, log)).rejects.toThrow('no whole number');
});
