import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readdir, rm } from 'node:fs/promises';
import { connect, createServer, type Server } from 'node:net';
import { join } from 'node:path';

const PREFIX = 'lock-';

/** A socket's path holds only about 100 bytes, so it is named from within its folder. */
function within<Result>(folder: string, act: () => Result): Result {
  const before = process.cwd();
  process.chdir(folder);
  try {
    return act();
  } finally {
    process.chdir(before);
  }
}

async function answers(folder: string, name: string): Promise<boolean> {
  const probe = within(folder, () => connect(name));
  const error = await once(probe, 'connect').then(
    () => undefined,
    (it: NodeJS.ErrnoException) => it,
  );
  probe.destroy();
  return !['ECONNREFUSED', 'ENOENT', 'ENOTSOCK'].includes(error?.code ?? '');
}

/**
 * Takes the folder, if it is free, until the returned server or the process ends. Each process listens on a socket in it before it tries the
 * others', so of two that start together at least one sees the other, from whichever container.
 */
export async function lock(folder: string): Promise<Server | undefined> {
  const own = PREFIX + randomUUID();
  const server = createServer((socket) => socket.destroy()).unref();
  await once(
    within(folder, () => server.listen(own)),
    'listening',
  );
  for (const name of await readdir(folder)) {
    if (!name.startsWith(PREFIX) || name === own) continue;
    const isTaken = await answers(folder, name);
    await rm(join(folder, isTaken ? own : name), { force: true });
    if (isTaken) return void server.close();
  }
  return server;
}
