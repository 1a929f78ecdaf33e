import type { Database } from '@evenkeel/database';
import { messageOf, type Log } from '@evenkeel/logging';
import { isUtf8 } from 'node:buffer';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Reason } from '../sequencing/message';
import { sequenceToJson, type Sequence } from '../sequencing/sequence';

const MAX_ROW_BYTES = 256 * 1024;
const ROWS_PER_COMMIT = 64;
const MAX_PAGE_BYTES = 16 * 1024 * 1024;
const RETRY_MS = 500;

export interface SetAsideRecord {
  id: number;
  at: string;
  reason: Reason;
  key?: string;
  sequence?: number | string;
  message: string;
  binary?: true;
  /** The exact bytes, where they are no UTF-8. */
  base64?: string;
}

export interface PageRequest {
  limit: number;
  after?: number;
  order: 'oldest' | 'newest';
}

interface Row {
  firstId: number;
  at: string;
  records: string[];
  bytes: number;
}

/** The messages that could not go out, on disk with the reason. Past its size, the oldest are dropped. */
export class SetAside {
  /** Since the start. */
  count = 0;
  /** Not yet on disk. The caller bounds this by reading no more. */
  pendingBytes = 0;
  whyFailing: string | undefined;

  private readonly waiting: Row[] = [];
  private open: Row | undefined;
  private writing: Promise<void> | undefined;

  private constructor(
    private readonly database: Database,
    private readonly maxBytes: number,
    private readonly log: Log,
    private lastId: number,
    private bytesEver: number,
  ) {}

  static async load(database: Database, maxBytes: number, log: Log): Promise<SetAside> {
    const [last] = await database.read<{ id: number; bytes: number }>(
      'SELECT last_id AS id, bytes_before + bytes AS bytes FROM set_aside ORDER BY last_id DESC LIMIT 1',
    );
    return new SetAside(database, maxBytes, log, last?.id ?? 0, last?.bytes ?? 0);
  }

  add(frame: { data: Buffer; binary: boolean; key?: string; sequence?: Sequence }, reason: Reason): void {
    const { data, binary, key, sequence } = frame;
    const id = ++this.lastId;
    if (!this.open || this.open.bytes > Math.min(MAX_ROW_BYTES, this.maxBytes / 16)) {
      this.waiting.push((this.open = { firstId: id, at: new Date().toISOString(), records: [], bytes: 0 }));
      this.log.warn('message set aside', { reason, key: key || undefined, sequence: sequence?.toString() });
    }
    const record = JSON.stringify({
      id,
      at: this.open.at,
      reason,
      key: key || undefined,
      sequence: sequence === undefined ? undefined : sequenceToJson(sequence),
      message: data.toString(),
      binary: binary || undefined,
      base64: isUtf8(data) ? undefined : data.toString('base64'),
    } satisfies SetAsideRecord);
    const bytes = Buffer.byteLength(record);
    this.open.records.push(record);
    this.open.bytes += bytes;
    this.pendingBytes += bytes;
    this.count++;
    this.writing ??= this.write().finally(() => (this.writing = undefined));
  }

  /** Resolves once all is on disk, however long that takes. */
  async drain(): Promise<void> {
    while (this.writing) await this.writing;
  }

  async page({ limit, after, order }: PageRequest): Promise<{ records: SetAsideRecord[]; more: boolean }> {
    // What /stats has counted can be read.
    await Promise.race([this.writing, sleep(RETRY_MS)]);
    const newest = order === 'newest';
    const query = newest
      ? 'SELECT records FROM set_aside WHERE first_id < ? ORDER BY last_id DESC LIMIT 16'
      : 'SELECT records FROM set_aside WHERE last_id > ? ORDER BY last_id LIMIT 16';
    const records: SetAsideRecord[] = [];
    let [from, bytes] = [after ?? (newest ? this.lastId + 1 : 0), 0];
    for (;;) {
      const rows = await this.database.read<{ records: string }>(query, [from]);
      if (rows.length === 0) return { records, more: false };
      for (const row of rows) {
        const all = JSON.parse(row.records) as SetAsideRecord[];
        for (const record of newest ? all.reverse() : all) {
          if (newest ? record.id >= from : record.id <= from) continue;
          if (records.length === limit || bytes > MAX_PAGE_BYTES) return { records, more: true };
          records.push(record);
          from = record.id;
          bytes += record.message.length;
        }
      }
    }
  }

  private async write(): Promise<void> {
    await nextTurn();
    while (this.waiting.length > 0) {
      const rows = this.waiting.slice(0, ROWS_PER_COMMIT);
      if (rows.at(-1) === this.open) this.open = undefined;
      try {
        await this.commit(rows);
        this.waiting.splice(0, rows.length);
        this.whyFailing = undefined;
      } catch (error) {
        this.log.error('cannot store set-aside messages', { error });
        this.whyFailing = `Set-aside messages cannot be stored (${messageOf(error)}).`;
        await sleep(RETRY_MS);
      }
    }
  }

  private async commit(rows: Row[]): Promise<void> {
    let end = this.bytesEver;
    const values = rows.flatMap(({ firstId, records, bytes }) => {
      end += bytes;
      return [firstId + records.length - 1, firstId, end - bytes, bytes, `[${records.join()}]`];
    });
    const dropped = await this.database.write(async (sql) => {
      await sql(`INSERT INTO set_aside VALUES ${rows.map(() => '(?, ?, ?, ?, ?)').join()}`, values);
      // The newest row stays whatever its size, since the ids go on from it.
      return sql<{ count: number }>(
        'DELETE FROM set_aside WHERE bytes_before < ? RETURNING last_id - first_id + 1 AS count',
        [end - Math.max(this.maxBytes, rows.at(-1)!.bytes)],
      );
    });
    this.pendingBytes -= end - this.bytesEver;
    this.bytesEver = end;
    const count = dropped.reduce((sum, row) => sum + row.count, 0);
    if (count > 0) this.log.warn('oldest set-aside messages dropped at --max-set-aside', { count });
  }
}
