import { messageOf, type Log } from '@evenkeel/logging';
import { isUtf8 } from 'node:buffer';
import { mkdir, open, readdir, readFile, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Reason } from '../sequencing/message';
import { sequenceToJson, type Sequence } from '../sequencing/sequence';

const MAX_FILE_BYTES = 2 * 1024 * 1024;
const FILES_AT_ONCE = 8;
const MAX_PAGE_BYTES = 16 * 1024 * 1024;
const MAX_UNSTORED_LENGTH = 16 * 1024 * 1024;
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

/** One record a line. It is named after the id of its first. */
interface File {
  firstId: number;
  storedBytes: number;
  unstored: string[];
}

/** The messages that could not go out, on disk with the reason. Past its size, the oldest are dropped. */
export class SetAside {
  /** Since the start. */
  count = 0;
  whyFailing: string | undefined;

  private readonly files: File[] = [];
  private unstoredLength = 0;
  private lastId = 0;
  /** What the last file can still take. Each run begins a new one, since a crash may have torn a line. */
  private room = 0;
  private writing: Promise<void> | undefined;
  private time = { ms: 0, text: '' };

  private constructor(
    private readonly folder: string,
    private readonly maxBytes: number,
    private readonly log: Log,
  ) {}

  static async load(dataDir: string, maxBytes: number, log: Log): Promise<SetAside> {
    const setAside = new SetAside(join(dataDir, 'set-aside'), maxBytes, log);
    await mkdir(setAside.folder, { recursive: true });
    for (const name of (await readdir(setAside.folder)).filter((it) => /^\d{15}\.ndjson$/.test(it)).sort()) {
      const { size } = await stat(join(setAside.folder, name));
      setAside.files.push({ firstId: parseInt(name, 10), storedBytes: size, unstored: [] });
    }
    const last = setAside.files.at(-1);
    if (last) setAside.lastId = last.firstId + Math.max(0, (await setAside.linesOf(last)).length - 1);
    return setAside;
  }

  /** Whether so much waits for the disk that the caller must bring no more. */
  get isBehind(): boolean {
    return this.unstoredLength > MAX_UNSTORED_LENGTH;
  }

  add(frame: { data: Buffer; binary: boolean; key?: string; sequence?: Sequence }, reason: Reason): void {
    const { data, binary, key } = frame;
    const sequence = frame.sequence === undefined ? undefined : sequenceToJson(frame.sequence);
    const id = ++this.lastId;
    const nowMs = Date.now();
    if (nowMs !== this.time.ms) {
      this.time = { ms: nowMs, text: new Date(nowMs).toISOString() };
      this.log.warn('message set aside', { reason, key: key || undefined, sequence });
    }
    const line = JSON.stringify({
      id,
      at: this.time.text,
      reason,
      key: key || undefined,
      sequence,
      message: data.toString(),
      binary: binary || undefined,
      base64: isUtf8(data) ? undefined : data.toString('base64'),
    } satisfies SetAsideRecord);

    if (this.room <= 0) {
      this.files.push({ firstId: id, storedBytes: 0, unstored: [] });
      this.room = Math.min(MAX_FILE_BYTES, this.maxBytes / 8);
    }
    this.files.at(-1)!.unstored.push(line);
    this.room -= line.length;
    this.unstoredLength += line.length;
    this.count++;
    this.writing ??= this.write();
  }

  /** Resolves once all is on disk, however long that takes. */
  async drain(): Promise<void> {
    await this.writing;
  }

  async page({ limit, after, order }: PageRequest): Promise<{ records: SetAsideRecord[]; more: boolean }> {
    // What /stats has counted can be read.
    await Promise.race([this.writing, sleep(RETRY_MS)]);
    const newest = order === 'newest';
    const from = after ?? (newest ? Infinity : 0);
    const files = newest
      ? this.files.filter(({ firstId }) => firstId < from).reverse()
      : this.files.filter((_, index) => (this.files[index + 1]?.firstId ?? Infinity) > from);
    const records: SetAsideRecord[] = [];
    let length = 0;
    for (const file of files) {
      const lines = await this.linesOf(file);
      for (const line of newest ? lines.reverse() : lines) {
        const record = JSON.parse(line) as SetAsideRecord;
        if (newest ? record.id >= from : record.id <= from) continue;
        if (records.length === limit || length > MAX_PAGE_BYTES) return { records, more: true };
        records.push(record);
        length += line.length;
      }
    }
    return { records, more: false };
  }

  private pathOf({ firstId }: File): string {
    return join(this.folder, `${String(firstId).padStart(15, '0')}.ndjson`);
  }

  /** Whole lines only. A file may be gone, dropped for its age or cleared away by hand. */
  private async linesOf(file: File): Promise<string[]> {
    const text = await readFile(this.pathOf(file), 'utf8').catch((error: NodeJS.ErrnoException) => {
      if (error.code === 'ENOENT') return '';
      throw error;
    });
    return text.split('\n').slice(0, -1);
  }

  private async write(): Promise<void> {
    await nextTurn();
    while (this.unstoredLength > 0 || this.isOverSize()) {
      const files = this.files.filter(({ unstored }) => unstored.length > 0).slice(0, FILES_AT_ONCE);
      const results = await Promise.allSettled([this.dropOldest(), ...files.map((file) => this.store(file))]);
      const error: unknown = results.find((result) => result.status === 'rejected')?.reason;
      this.whyFailing = error ? `Set-aside messages cannot be stored (${messageOf(error)}).` : undefined;
      if (!error) continue;
      this.log.error('cannot store set-aside messages', { error });
      await sleep(RETRY_MS);
    }
    this.writing = undefined;
  }

  private async store(file: File): Promise<void> {
    const lines = [...file.unstored];
    const bytes = Buffer.from(`${lines.join('\n')}\n`);
    const handle = await open(this.pathOf(file), 'a');
    try {
      // Takes back what a failed try has left. A file that was removed by hand begins again.
      file.storedBytes = Math.min(file.storedBytes, (await handle.stat()).size);
      await handle.truncate(file.storedBytes);
      await handle.appendFile(bytes);
      await handle.datasync();
    } finally {
      await handle.close();
    }
    file.storedBytes += bytes.length;
    for (const line of file.unstored.splice(0, lines.length)) this.unstoredLength -= line.length;
  }

  private isOverSize(): boolean {
    return this.files.length > 1 && this.files.reduce((sum, file) => sum + file.storedBytes, 0) > this.maxBytes;
  }

  private async dropOldest(): Promise<void> {
    const { files } = this;
    while (this.isOverSize() && files[0]!.unstored.length === 0) {
      const oldest = files.shift()!;
      await rm(this.pathOf(oldest), { force: true });
      this.log.warn('oldest set-aside messages dropped', { count: files[0]!.firstId - oldest.firstId });
    }
  }
}
