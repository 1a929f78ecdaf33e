import type { Database } from '@evenkeel/database';
import type { Log } from '@evenkeel/logging';
import { parseSequence, type Sequence } from '../sequencing/sequence';

/** The last confirmed position, on disk. It may lag, which makes a restart repeat messages and never miss any. */
export class Cursor {
  private saving: Promise<void> | undefined;

  private constructor(
    private readonly database: Database,
    private readonly log: Log,
    public stored: Sequence | undefined,
  ) {}

  static async load(database: Database, log: Log): Promise<Cursor> {
    const [row] = await database.read<{ position: string }>('SELECT position FROM cursor');
    return new Cursor(database, log, row && parseSequence(row.position));
  }

  /** Does nothing while the last call is still writing. */
  offer(position: Sequence | undefined): void {
    if (position === undefined || position === this.stored) return;
    this.saving ??= this.database
      .writeOne('REPLACE INTO cursor VALUES (1, ?)', [String(position)])
      .then(() => void (this.stored = position))
      .catch((error: unknown) => this.log.error('cannot store the cursor', { error }))
      .finally(() => (this.saving = undefined));
  }

  async close(position: Sequence | undefined): Promise<void> {
    await this.saving;
    this.offer(position);
    await this.saving;
  }
}
