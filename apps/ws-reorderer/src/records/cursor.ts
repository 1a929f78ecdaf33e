import type { Database } from '@evenkeel/database';
import { messageOf, type Log } from '@evenkeel/logging';
import { parseSequence, type Sequence } from '../sequencing/sequence';

/** The last confirmed position, on disk. It may lag, which makes a restart repeat messages and never miss any. */
export class Cursor {
  whyFailing: string | undefined;

  private saving: Promise<void> | undefined;

  private constructor(
    private readonly database: Database,
    private readonly log: Log,
    public stored: Sequence | undefined,
  ) {}

  static async load(database: Database, log: Log): Promise<Cursor> {
    const [row] = await database.read<{ position: string }>('SELECT position FROM cursor');
    const stored = row && parseSequence(row.position);
    if (row && stored === undefined) throw new Error(`The stored cursor is no whole number: ${row.position}.`);
    if (row) log.info('resuming at the stored cursor', { cursor: row.position });
    return new Cursor(database, log, stored);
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
      await this.database.writeOne('INSERT OR REPLACE INTO cursor VALUES (1, ?)', [String(position)]);
      this.stored = position;
      this.whyFailing = undefined;
    } catch (error) {
      if (!this.whyFailing) this.log.error('cannot store the cursor', { error });
      this.whyFailing = `The cursor cannot be stored (${messageOf(error)}).`;
    }
  }
}
