import { messageOf } from '@evenkeel/logging';
import { once } from 'node:events';
import { mkdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const FORMAT = '1';

/** Takes the folder, if it is free, until the process ends: by listening on a local socket that is named after it. */
async function lock(folder: string): Promise<boolean> {
  const { dev, ino, birthtimeNs } = await stat(folder, { bigint: true });
  const name = `reorderer-${[dev, ino, birthtimeNs].map((it) => it.toString(36)).join('-')}`;
  const path = process.platform === 'linux' ? `\0${name}` : join(tmpdir(), name);
  const probe = connect(path);
  const isTaken = await once(probe, 'connect').catch(() => false);
  probe.destroy();
  if (isTaken) return false;
  if (process.platform !== 'linux') await rm(path, { force: true });
  await once(
    createServer((socket) => socket.destroy())
      .listen(path)
      .unref(),
    'listening',
  );
  return true;
}

/** Plain files rather than a database, which would add a tenth to the memory of an idle service. */
export class DataFolder {
  private constructor(readonly path: string) {}

  static async open(path: string): Promise<DataFolder> {
    const folder = new DataFolder(path);
    try {
      await mkdir(path, { recursive: true, mode: 0o700 });
      if (await lock(path)) return await folder.checkFormat();
    } catch (error) {
      throw new Error(`Cannot use the data folder ${path}: ${messageOf(error)}.`, { cause: error });
    }
    throw new Error(`The data folder ${path} is in use by another process.`);
  }

  /** A file of one line, if it exists. */
  async read(name: string): Promise<string | undefined> {
    try {
      return (await readFile(join(this.path, name), 'utf8')).trim();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
      throw error;
    }
  }

  /** A crash leaves the old line or the new. */
  async replace(name: string, line: string): Promise<void> {
    const path = join(this.path, name);
    await writeFile(`${path}.new`, `${line}\n`, { flush: true });
    await rename(`${path}.new`, path);
  }

  private async checkFormat(): Promise<this> {
    const format = await this.read('format');
    if (format === undefined) await this.replace('format', FORMAT);
    else if (format !== FORMAT) throw new Error('it was written by another version of this service');
    return this;
  }
}
