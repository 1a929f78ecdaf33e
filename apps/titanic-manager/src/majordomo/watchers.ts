import type { Message } from '../core/message';
import { outcomeOf, type Outcome, type Requests } from '../requests';
import type { Store } from '../store/store';
import type { Peer } from './peer';

/** A client asks again every few seconds, so one that waits for more than this only gets its replies later. */
const MAX_WATCHED = 200_000;

/** The batched clients that wait for replies, which are pushed to them. */
export class Watchers {
  private readonly byId = new Map<string, Peer[]>();

  constructor(
    private readonly requests: Requests,
    private readonly store: Store,
  ) {}

  add(peer: Peer, id: string): void {
    if (peer.isGone || peer.watched.has(id) || peer.watched.size >= MAX_WATCHED) return;
    peer.watched.add(id);
    this.byId.set(id, [...(this.byId.get(id) ?? []), peer]);
  }

  /** Also answers at once if the request has ended already. */
  async addAndCheck(peer: Peer, id: string): Promise<void> {
    this.add(peer, id);
    await this.check(id, peer);
  }

  remove(peer: Peer): void {
    for (const id of peer.watched) {
      const others = this.byId.get(id)!.filter((it) => it !== peer);
      if (others.length > 0) this.byId.set(id, others);
      else this.byId.delete(id);
    }
  }

  ended(message: Message): void {
    const id = message.id!;
    if (!this.byId.has(id)) return;
    // Another manager's worker may have replied first.
    if (this.store.isShared) void this.check(id);
    else this.tell(id, outcomeOf(message));
  }

  /** Finds the requests that other managers have ended. */
  async poll(): Promise<void> {
    if (this.byId.size === 0) return;
    for (const { id } of await this.store.ended([...this.byId.keys()])) void this.check(id);
  }

  private async check(id: string, asker?: Peer): Promise<void> {
    // When the store cannot be read, the client asks again.
    const outcome = await this.requests.read(id).then(outcomeOf, () => undefined);
    if (!outcome || outcome.status === '300') return;
    if (asker && asker.watched.size >= MAX_WATCHED) asker.outbox.add('RESULT', id, outcome.status, outcome.body);
    this.tell(id, outcome);
  }

  private tell(id: string, { status, body }: Outcome): void {
    for (const peer of this.byId.get(id) ?? []) {
      peer.watched.delete(id);
      peer.outbox.add('RESULT', id, status, body);
    }
    this.byId.delete(id);
  }
}
