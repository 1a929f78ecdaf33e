import { messageOf } from '@evenkeel/logging';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { lock } from './lock';

const FORMAT = '1';

/** Plain files and a lock of its own, since the database library would add 10 MiB and a fifth to the start. */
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
