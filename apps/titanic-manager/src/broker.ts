import { oncePerTurn } from '@evenkeel/batch';
import type { Log } from '@evenkeel/logging';
import { nowMs } from './clock';
import { Dispatcher } from './core/dispatcher';
import { Lanes, type Lane } from './core/lane';
import { isFinished, NO_BYTES, type Finished, type Message, type SetAside, type State } from './core/message';
import type { Lease, Pool } from './core/worker';
import { policyOf, type Settings } from './settings';
import { Backlog } from './store/backlog';
import { Journal, type Write } from './store/journal';
import type { Filter, Store } from './store/store';

const MAX_PENDING_BYTES = 64 * 1024 * 1024;

export const isWork = ({ kind }: Lane): boolean => kind !== 'topic' && kind !== 'publish';

/** The core as the faces see it: the dispatcher, joined to the store and the clock. */
export class Broker {
  readonly lanes: Lanes;
  readonly dispatcher: Dispatcher;
  readonly backlog: Backlog;
  readonly journal: Journal;
  readonly counters = { accepted: 0, repeats: 0, processed: 0, redelivered: 0, malformed: 0, published: 0, surplus: 0 };
  /** Told when a request's reply, death or closing is committed. */
  readonly outcomeListeners: ((message: Message) => void)[] = [];

  private readonly advanceSoon = oncePerTurn(() => this.advance());
  private isStopping = false;

  constructor(
    readonly store: Store,
    private readonly settings: Settings,
    private readonly log: Log,
  ) {
    this.lanes = new Lanes((kind, name) => policyOf(settings, kind, name));
    this.dispatcher = new Dispatcher(
      {
        wake: this.advanceSoon,
        changed: (message) => this.changed(message),
        probingChanged: (lane) => this.tellOfProbing(lane),
      },
      Math.random,
    );
    this.backlog = new Backlog(store, this.lanes, {
      loaded: (message) => this.dispatcher.enqueue(message),
      stored: (message, before) => this.stored(message, before),
    });
    this.journal = new Journal((inserts, changes) => this.commit(inserts, changes), log);
  }

  /** Whether so much awaits its commit that no socket should be read. */
  get isSaturated(): boolean {
    return this.journal.pendingBytes > MAX_PENDING_BYTES;
  }

  /** Why no new work is taken, if none is, with `ahead` more about to be written. */
  whyFull(ahead = 0): string | undefined {
    const { maxBacklog } = this.settings;
    return this.backlog.size + ahead >= maxBacklog
      ? `the backlog has reached --max-backlog (${maxBacklog})`
      : undefined;
  }

  async open(): Promise<void> {
    await this.store.recover(nowMs());
    await this.backlog.recount();
  }

  /** Hands out what it can. This happens by itself as each turn of the event loop ends. */
  advance(): void {
    if (this.isStopping) return;
    this.dispatcher.dispatch(nowMs());
    if (this.journal.failure === undefined && this.backlog.wantsMore) this.journal.write({});
  }

  /** Nothing more is handed out. What is out can still be acknowledged. */
  stopDispatching(): void {
    this.isStopping = true;
  }

  /** Once it is committed, an insert whose `storedState` is still undefined was a repeat. */
  write(write: Write): void {
    const { inserts, change } = write;
    if (inserts) for (const message of inserts) this.backlog.expect(message, 1);
    if (change) this.backlog.resident.set(change.seq, change);
    if (!write.refused) return this.journal.write(write);
    const refused = (reason: string): void => {
      for (const message of inserts ?? []) this.backlog.expect(message, -1);
      write.refused!(reason);
    };
    this.journal.write({ ...write, refused });
  }

  /**
   * Marks an unfinished message as processed, in one commit with the `result` that it brought. What it keeps as its body
   * is a request's reply, or the topic of a flow's result.
   */
  complete(message: Message, kept: Buffer = NO_BYTES, result?: Message): void {
    this.dispatcher.succeeded(message);
    message.reason = null;
    message.deliveries ||= 1;
    if (message.keepsReply) this.finish(message, 'replied', this.settings.replyRetentionMs, kept);
    else this.retire(message, message.lane.kind === 'flow' ? kept : NO_BYTES, result);
  }

  /** Ends a message, or drops its reply. Its id stays known for the retention. */
  retire(message: Message, body = NO_BYTES, result?: Message): void {
    const { retentionMs } = this.settings;
    const isRemembered = retentionMs > 0 && message.digest !== null;
    this.finish(message, isRemembered ? 'done' : 'removed', retentionMs, body, result);
  }

  /** The stored messages with these ids or seqs, oldest first, to be finished in the turn in which they arrive. */
  find(column: 'id' | 'seq', values: (string | number)[], bodyBytes = 0): Promise<Message[]> {
    return this.journal.between(async () => {
      const rows = await this.store.find(column, values, bodyBytes);
      return rows.map((row) => this.backlog.resident.get(row.seq) ?? this.backlog.messageOf(row));
    });
  }

  /** Replays or deletes what is set aside, in steps that let other writes through. Returns how many. */
  async clear(how: 'replay' | 'delete', state: SetAside, filter: Filter): Promise<number> {
    let [total, after] = [0, 0];
    for (;;) {
      const rows = await this.journal.between(() => this.store.clear(how, state, filter, after));
      if (rows.length === 0) return total;
      total += rows.length;
      for (const { seq, lane: key } of rows) {
        const lane = this.lanes.ofKey(key);
        after = Math.max(after, seq);
        this.backlog.count(lane, state, -1);
        if (how === 'replay') this.backlog.count(lane, 'waiting', 1);
      }
      if (how === 'replay') this.requeued(rows, 'older');
    }
  }

  /** Rows of these lanes now wait in the store. */
  requeued(rows: { lane: string }[], age: 'newer' | 'older'): void {
    for (const { lane } of rows) this.backlog.markBehind(this.lanes.ofKey(lane), age);
    this.advanceSoon();
  }

  /** Stores a lease, which the monitor can then see, and calls back if it still stands. */
  record(lease: Lease, then?: () => void): void {
    lease.isRecorded = true;
    this.write({ change: lease.message, committed: then && (() => lease.message.lease === lease && then()) });
  }

  /** Counts a delivery. */
  delivering({ lane, id, deliveries, failures }: Message): void {
    if (deliveries > 1 && isWork(lane)) this.counters.redelivered++;
    if (this.log.debugging) this.log.debug('delivering', { lane: lane.key, id, attempt: failures + 1 });
  }

  malformed(socket: string, problem: string): void {
    this.counters.malformed++;
    this.log.warn('malformed message', { socket, problem });
  }

  /** Hands what a pool has in memory back to the store. */
  unload(pool: Pool): void {
    for (const lane of pool.activeLanes) {
      for (const message of lane.takeAll()) {
        if (message.seq < 0) {
          lane.push(message);
        } else {
          message.state = 'waiting';
          this.write({ change: message });
        }
      }
    }
  }

  private finish(message: Message, state: Finished, keepMs: number, body: Buffer, result?: Message): void {
    this.dispatcher.finish(message, state);
    message.dueAt = Math.round(nowMs() + keepMs);
    message.body = body;
    this.write({ change: message, inserts: result && [result] });
  }

  private async commit(inserts: Message[], changes: Message[]): Promise<void> {
    await this.backlog.commit(inserts, changes);
    for (const { storedState } of inserts) if (storedState === undefined) this.counters.repeats++;
    // A turn later than need be, so that the next commit is on its way and the disk works while we dispatch.
    setImmediate(this.advanceSoon);
  }

  private changed(message: Message): void {
    if (message.seq < 0) return;
    const { lane, id, state, failures: attempts, reason } = message;
    if (state === 'delayed') this.log.info('will retry', { lane: lane.key, id, attempts, reason });
    this.write({ change: message });
  }

  private stored(message: Message, before: State | undefined): void {
    const { lane, id, storedState: state, failures: attempts, reason } = message;
    if (state === 'dead') this.log.warn('dead letter', { lane: lane.key, id, attempts, reason });
    if (!isWork(lane)) return;
    if (before === undefined) return void this.counters.accepted++;
    if (isFinished(state) && before !== 'replied' && reason === null) this.counters.processed++;
    if (!message.keepsReply || !(isFinished(state) || state === 'dead')) return;
    for (const tell of this.outcomeListeners) tell(message);
    if (state === 'replied') message.body = NO_BYTES;
  }

  private tellOfProbing({ key, health }: Lane): void {
    if (health.isProbing) this.log.warn('workers are not answering: probing with one message at a time', { lane: key });
    else this.log.info('workers are answering again', { lane: key });
  }
}
