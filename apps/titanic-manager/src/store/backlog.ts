import type { Lane, Lanes } from '../core/lane';
import { Message, type State } from '../core/message';
import { SeqMap } from '../core/seq-map';
import type { Claim, Row, Store } from './store';

/** What the lanes of one pool keep in memory together, besides what their workers hold. */
const WINDOW_MESSAGES = 4096;
const WINDOW_BYTES = 16 * 1024 * 1024;
const MIN_WINDOW = 16;

const COUNTED_AS: Partial<Record<State, keyof Lane['stored']>> = {
  waiting: 'open',
  held: 'open',
  leased: 'open',
  delayed: 'open',
  dead: 'dead',
  unheard: 'unheard',
};

const isInPlay = (state: State): boolean => state === 'held' || state === 'leased';

export interface BacklogEvents {
  /** It is committed and in memory, for dispatch. */
  loaded(message: Message): void;
  /** A commit has changed its state from `before`. */
  stored(message: Message, before: State | undefined): void;
}

/** Keeps the front of each lane in memory and the rest in the store, and counts both. */
export class Backlog {
  /** The messages in memory, by `seq`. Where there is one, it is newer than its row. */
  readonly resident = new SeqMap<Message>();
  /** The unfinished messages, those that are arriving included. Frames that need no acknowledgement do not count. */
  size = 0;

  private readonly lagging = new Set<Lane>();

  constructor(
    private readonly store: Store,
    private readonly lanes: Lanes,
    private readonly events: BacklogEvents,
  ) {}

  get wantsMore(): boolean {
    for (const lane of this.lagging) if (this.claimOf(lane)) return true;
    return false;
  }

  /** Call it with 1 before a message's insert is queued, and with -1 if that is given up. */
  expect({ lane }: Message, step: 1 | -1): void {
    lane.arriving += step;
    if (lane.kind !== 'publish') this.size += step;
  }

  /** The store has waiting rows of this lane. */
  markBehind(lane: Lane, behind: 'newer' | 'older'): void {
    if (lane.behind !== 'older') lane.behind = behind;
    this.lagging.add(lane);
  }

  count(lane: Lane, state: State | undefined, step: number): void {
    const counter = state && COUNTED_AS[state];
    if (counter) lane.stored[counter] += step;
    if (counter === 'open' && lane.kind !== 'publish') this.size += step;
  }

  async recount(): Promise<void> {
    const counts = await this.store.count();
    for (const lane of this.lanes.byKey.values()) {
      for (const state of ['waiting', 'dead', 'unheard'] as const)
        this.count(lane, state, -lane.stored[COUNTED_AS[state]!]);
    }
    for (const { lane: key, state, count } of counts) {
      const lane = this.lanes.ofKey(key);
      this.count(lane, state, count);
      if (state === 'waiting') this.markBehind(lane, 'newer');
    }
  }

  messageOf(row: Row): Message {
    const message = new Message(this.lanes.ofKey(row.lane), row.id, row.digest, row.body, row.createdAt);
    message.seq = message.rank = row.seq;
    message.state = message.storedState = row.state;
    message.failures = row.failures;
    message.deliveries = row.deliveries;
    message.dueAt = row.dueAt;
    message.reason = row.reason;
    message.keepsReply = row.keepsReply === 1;
    return message;
  }

  /** Commits these, and in the same transaction refills the lanes that run low. */
  async commit(inserts: Message[], changes: Message[]): Promise<void> {
    this.place(inserts);
    const claims = [...this.lagging].flatMap((lane) => this.claimOf(lane) ?? []);
    if (inserts.length + changes.length + claims.length === 0) return;

    const states = changes.map(({ state }) => state);
    const { seqs, claimed } = await this.store.commit({ inserts, changes, claims });
    changes.forEach((message, index) => this.changed(message, states[index]!));
    inserts.forEach((message, index) => this.inserted(message, seqs[index]));
    claims.forEach((claim, index) => this.claimed(claim, claimed[index]!));
  }

  /** A new message stays in memory if there is room and nothing older waits, and so is never read back. */
  private place(inserts: Message[]): void {
    const rooms = new Map<Lane, Claim>();
    for (const message of inserts) {
      const { lane } = message;
      if (message.state === 'dead') continue;
      let room = rooms.get(lane);
      if (!room) rooms.set(lane, (room = this.roomOf(lane)));
      const stays = lane.behind === 'no' && room.count-- > 0 && room.bytes > 0;
      room.bytes -= message.body.length;
      message.state = stays ? 'held' : 'waiting';
      if (!stays) this.markBehind(lane, 'newer');
    }
  }

  private windowOf({ pool, pace, health }: Lane): number {
    if (pool.workers.length === 0) return 0;
    const share = Math.max(MIN_WINDOW, Math.floor(WINDOW_MESSAGES / pool.lanes.size));
    // What one manager holds, the idle workers of another cannot have.
    return this.store.isShared && !health.isProbing ? Math.min(share, pool.room + pace) : share;
  }

  private roomOf(lane: Lane): Claim {
    const count = lane.parked < WINDOW_MESSAGES ? this.windowOf(lane) - lane.readyCount : 0;
    return { lane: lane.key, count, bytes: Math.ceil(WINDOW_BYTES / lane.pool.lanes.size) - lane.readyBytes };
  }

  private claimOf(lane: Lane): Claim | undefined {
    const window = this.windowOf(lane);
    if (window === 0) return undefined;
    const room = this.roomOf(lane);
    if (room.count >= window / 2 && room.bytes > lane.readyBytes) return room;
    // Retries go first, so a few may come in over a full window.
    const mayOverfill = lane.behind === 'older' && lane.readyCount < 2 * window && room.bytes > -WINDOW_BYTES;
    return mayOverfill
      ? { lane: lane.key, count: Math.ceil(window / MIN_WINDOW), bytes: WINDOW_BYTES / MIN_WINDOW }
      : undefined;
  }

  private changed(message: Message, state: State): void {
    if (state === message.state && !isInPlay(state) && this.resident.get(message.seq) === message)
      this.resident.take(message.seq);
    if (state === 'waiting') this.markBehind(message.lane, 'older');
    this.record(message, state);
  }

  private inserted(message: Message, seq: number | undefined): void {
    this.expect(message, -1);
    if (seq === undefined) return;
    message.seq = message.rank = seq;
    this.record(message, message.state);
    if (message.state === 'held') this.load(message);
  }

  private claimed(claim: Claim, rows: Row[]): void {
    const lane = this.lanes.ofKey(claim.lane);
    const bytes = rows.reduce((sum, { size }) => sum + size, 0);
    if (rows.length < claim.count && bytes < claim.bytes) {
      lane.behind = 'no';
      this.lagging.delete(lane);
    } else if (rows.some(({ seq }) => seq > lane.newestRank)) {
      lane.behind = 'newer';
    }
    for (const row of rows) if (!this.resident.get(row.seq)) this.load(this.messageOf(row));
  }

  private record(message: Message, state: State): void {
    const before = message.storedState;
    if (before === state) return;
    this.count(message.lane, before, -1);
    this.count(message.lane, state, 1);
    message.storedState = state;
    this.events.stored(message, before);
  }

  private load(message: Message): void {
    this.resident.set(message.seq, message);
    this.events.loaded(message);
  }
}
