import { messageOf, type Log } from '@evenkeel/logging';
import { parseSequence, type Sequence } from '../sequencing/sequence';
import type { DataFolder } from './data-folder';

/** The last confirmed position, on disk. It may lag, which makes a restart repeat messages and never miss any. */
export class Cursor {
  whyFailing: string | undefined;

  private saving: Promise<void> | undefined;

  private constructor(
    private readonly folder: DataFolder,
    private readonly log: Log,
    public stored: Sequence | undefined,
  ) {}

  static async load(folder: DataFolder, log: Log): Promise<Cursor> {
    const text = await folder.read('cursor');
    if (text === undefined) return new Cursor(folder, log, undefined);
    const stored = parseSequence(text);
    if (stored === undefined) {
      throw new Error(`The file "cursor" in ${folder.path} must hold a whole number: correct it, or remove it.`);
    }
    log.info('resuming at the stored cursor', { cursor: text });
    return new Cursor(folder, log, stored);
  }

  /** Does nothing while the last call is still writing. */
  offer(position: Sequence | undefined): void {
    if (position === undefined || position === this.stored) return;
    this.saving ??= this.save(position).finally(() => (this.saving = undefined));
  }

  async close(position: Sequence | undefined): Promise<void> {
    await this.saving;
    this.offer(position);
    await this.saving;
  }

  private async save(position: Sequence): Promise<void> {
    try {
      await this.folder.replace('cursor', String(position));
      this.stored = position;
      this.whyFailing = undefined;
    } catch (error) {
      if (!this.whyFailing) this.log.error('cannot store the cursor', { error });
      this.whyFailing = `The cursor cannot be stored (${messageOf(error)}).`;
    }
  }
}
