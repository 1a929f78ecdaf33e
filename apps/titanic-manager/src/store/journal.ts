import { Batcher } from '@evenkeel/batch';
import { messageOf, type Log } from '@evenkeel/logging';
import type { Message } from '../core/message';
import { Stopwatch } from './stopwatch';

const RETRY_MS = 250;
const MESSAGE_OVERHEAD_BYTES = 1024;
const SHARED_CHANGES = 64;
const COMMIT_BYTES = 8 * 1024 * 1024;

/** What goes into one commit together. */
export interface Write {
  inserts?: Message[];
  change?: Message;
  committed?: () => void;
  /** For a sender who can be told. Any other write is tried again until the store takes it. */
  refused?: (reason: string) => void;
}

interface Entry extends Write {
  /** Small changes that nobody waits for. They share an entry, which is weighed as if it were full. */
  changes?: Message[];
  /** Runs after its group's commit, and before the next. */
  task?: () => Promise<void>;
}

function weigh({ inserts = [], change, changes }: Entry): number {
  if (changes) return SHARED_CHANGES * MESSAGE_OVERHEAD_BYTES;
  const changeBytes = MESSAGE_OVERHEAD_BYTES + (change?.isFinished ? change.body.length : 0);
  return inserts.reduce((sum, { body }) => sum + MESSAGE_OVERHEAD_BYTES + body.length, change ? changeBytes : 0);
}

/** The one line in which all writes stand, to be committed in groups. */
export class Journal {
  /** Why the last commit failed, if it did. */
  failure: string | undefined;
  /** Runs during tasks as well as commits, since writes wait behind both. */
  readonly stopwatch = new Stopwatch();

  private readonly batcher = new Batcher<Entry>((entries) => this.stopwatch.time(() => this.step(entries)), {
    maxWeight: COMMIT_BYTES,
    weigh,
  });
  private shared: Message[] | undefined;
  private unsaved: Entry[] = [];
  private unsavedBytes = 0;
  private retry: NodeJS.Timeout | undefined;

  constructor(
    private readonly commit: (inserts: Message[], changes: Message[]) => Promise<void>,
    private readonly log: Log,
  ) {}

  /** Roughly what is not yet committed. Intake stops while this is high. */
  get pendingBytes(): number {
    return this.batcher.pendingWeight + this.unsavedBytes;
  }

  write(write: Write): void {
    const { inserts, change, committed } = write;
    if (change && inserts) change.awaitsResult = true;
    if (!change || inserts || committed || change.body.length > MESSAGE_OVERHEAD_BYTES) void this.batcher.add(write);
    else if (this.shared && this.shared.length < SHARED_CHANGES) this.shared.push(change);
    else void this.batcher.add({ changes: (this.shared = [change]) });
  }

  /** Runs a task between two commits, so that what it reads is still true when it resolves. */
  between<Result>(task: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => void this.batcher.add({ task: () => task().then(resolve, reject) }));
  }

  async close(): Promise<void> {
    this.write({});
    await this.batcher.drain();
    clearTimeout(this.retry);
    if (this.unsaved.length > 0) this.log.error('stopping with writes unsaved', { writes: this.unsaved.length });
  }

  private async step(entries: Entry[]): Promise<void> {
    this.shared = undefined;
    const writes = this.unsaved.concat(entries);
    const inserts: Message[] = [];
    const changes = new Set<Message>();
    for (const write of writes) {
      if (write.change && write.inserts) write.change.awaitsResult = false;
      for (const message of write.inserts ?? []) inserts.push(message);
      for (const message of write.changes ?? []) changes.add(message);
      if (write.change) changes.add(write.change);
    }
    // A commit stores a message as it is now, which an earlier write of it must not do ahead of its result.
    const due = [...changes].filter(({ awaitsResult }) => !awaitsResult);
    const error = await this.commit(inserts, due).catch((thrown: unknown) => messageOf(thrown));
    if (error === undefined) this.succeed(writes);
    else this.fail(writes, error);
    for (const { task } of entries) if (task) await task();
  }

  private succeed(writes: Write[]): void {
    if (this.failure !== undefined) this.log.info('the store works again');
    [this.failure, this.unsaved, this.unsavedBytes] = [undefined, [], 0];
    for (const write of writes) write.committed?.();
  }

  private fail(writes: Entry[], error: string): void {
    this.log.error('the store failed', { error });
    this.failure = `the store failed: ${error}`;
    this.unsaved = writes.filter((it) => !it.refused && (it.inserts ?? it.change ?? it.changes ?? it.committed));
    this.unsavedBytes = this.unsaved.reduce((sum, write) => sum + weigh(write), 0);
    for (const write of writes) write.refused?.(this.failure);
    clearTimeout(this.retry);
    this.retry = setTimeout(() => this.write({}), RETRY_MS);
  }
}
