import { onCleanUp, tempDir } from '@evenkeel/testing';
import { writeFileSync } from 'node:fs';
import { Database, openReader } from '.';
import { openWriter } from './sqlite';

class CreateNotes1000000000001 {
  up = (runner) => runner.query('CREATE TABLE note (text TEXT)');
}
class AddAuthor1000000000002 {
  up = (runner) => runner.query("ALTER TABLE note ADD author TEXT DEFAULT 'nobody'");
}

const newPath = () => `${tempDir()}/nested/test.db`;
const open = (path, migrations = [CreateNotes1000000000001]) => Database.open({ path, migrations });

async function opened(path = newPath()) {
  const database = await open(path);
  onCleanUp(() => database.close());
  return database;
}

test('the writer syncs every commit to a write-ahead log', async () => {
  const database = await opened();
  expect(await database.writeOne('SELECT * FROM pragma_synchronous, pragma_journal_mode')).toEqual([
    { synchronous: 2, journal_mode: 'wal' },
  ]);
});

test('a failed transaction undoes only itself, and no read sees its rows', async () => {
  const database = await opened();
  let seenMeanwhile;
  const outcomes = await Promise.allSettled([
    database.write(async (sql) => {
      await sql("INSERT INTO note VALUES ('undone')");
      seenMeanwhile = await database.read('SELECT * FROM note');
      throw new Error('failed');
    }),
    database.write((sql) => sql('INSERT INTO note VALUES (?) RETURNING text', ['kept'])),
  ]);
  expect(outcomes).toMatchObject([{ status: 'rejected' }, { value: [{ text: 'kept' }] }]);
  expect(seenMeanwhile).toEqual([]);
  expect(await database.read('SELECT * FROM note')).toEqual([{ text: 'kept' }]);
});

test('a full disk fails the write, and writes work again once there is room', async () => {
  const database = await opened();
  const insert = () => database.write((sql) => sql('INSERT INTO note VALUES (zeroblob(1000000))'));
  await database.writeOne('PRAGMA max_page_count = 20');
  await expect(insert()).rejects.toThrow('SQLITE_FULL');
  await database.writeOne('PRAGMA max_page_count = 100000');
  await insert();
  expect(await database.read('SELECT count(*) AS notes FROM note')).toEqual([{ notes: 1 }]);
});

test('after another process has held the lock for too long, a write that succeeds is committed', async () => {
  const path = newPath();
  const database = await opened(path);
  const chore = () => database.writeOne("DELETE FROM note WHERE text = 'old'");
  await database.writeOne('PRAGMA busy_timeout = 10');
  const other = await openWriter(path, []);
  await other.sql('BEGIN IMMEDIATE');
  await expect(chore()).rejects.toThrow('SQLITE_BUSY');
  await other.close();

  await database.writeOne("INSERT INTO note VALUES ('confirmed')");
  await chore();
  expect(await database.read('SELECT * FROM note')).toEqual([{ text: 'confirmed' }]);
});

test('a reader cannot write', async () => {
  const path = newPath();
  await opened(path);
  const reader = await openReader(path);
  await expect(reader.sql("INSERT INTO note VALUES ('x')")).rejects.toThrow('SQLITE_READONLY');
  await reader.close();
});

test('migrates forward with the rows kept, and refuses a later format', async () => {
  const path = newPath();
  const first = await open(path);
  await first.writeOne("INSERT INTO note VALUES ('old')");
  await first.close();

  const second = await open(path, [CreateNotes1000000000001, AddAuthor1000000000002]);
  expect(await second.read('SELECT * FROM note')).toEqual([{ text: 'old', author: 'nobody' }]);
  await second.close();

  await expect(open(path)).rejects.toThrow('written by a later version');
});

test('names a folder in use and a damaged file', async () => {
  const path = newPath();
  await opened(path);
  await expect(open(path)).rejects.toThrow(/^The data folder .*nested is in use by another process\.$/);

  const damaged = `${tempDir()}/test.db`;
  writeFileSync(damaged, 'not a database'.repeat(100));
  await expect(open(damaged)).rejects.toThrow(/^The database .* is damaged/);
});

test('a compiled statement takes its turn, and works again after it has failed', async () => {
  const database = await opened();
  const insert = (values) => database.writeOne('INSERT INTO note VALUES (json(?)) RETURNING text', values);
  const undone = database.write((sql) =>
    sql("INSERT INTO note VALUES ('undone')").then(() => Promise.reject(new Error())),
  );
  const outcomes = await Promise.allSettled([undone, insert(['not json']), insert(['1'])]);
  expect(outcomes).toMatchObject([{ status: 'rejected' }, { status: 'rejected' }, { value: [{ text: '1' }] }]);
  expect(await database.read('SELECT * FROM note')).toEqual([{ text: '1' }]);
});
