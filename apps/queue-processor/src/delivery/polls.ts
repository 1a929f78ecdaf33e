import type { Lease, Want } from '../store/store';

/** A shard's dispatcher, as polls see it. */
export interface Source {
  /** Grows whenever it may have something new to lease. */
  readonly changes: number;
  kick(): void;
}

export interface Poll {
  want: Want;
  /** The source whose step it is in, or is waiting for. Two at once could both fill it. */
  at?: Source;
  /** The `changes` of each source when that last looked for it. */
  seen: Map<Source, number>;
  /** Its time is up, so it ends once every source has looked. */
  isLate: boolean;
  isGone: boolean;
  answer(leases: Lease[], source?: Source): void;
}

/** Workers' long polls. Each visits the sources that have changed since it was last there, one at a time. */
export class Polls {
  readonly sources: Source[] = [];

  private readonly waiting = new Set<Poll>();

  get size(): number {
    return this.waiting.size;
  }

  /** Resolves with no leases after `waitMs`, or once `gone` says that the worker has left. */
  wait(want: Want, waitMs: number, gone: AbortSignal): Promise<{ leases: Lease[]; source?: Source }> {
    return new Promise((resolve) => {
      const poll: Poll = {
        want,
        seen: new Map(),
        isLate: false,
        isGone: gone.aborted,
        answer: (leases, source) => {
          clearTimeout(timer);
          this.waiting.delete(poll);
          resolve({ leases, source });
        },
      };
      const timer = setTimeout(() => this.update(poll, { isLate: true }), waitMs);
      gone.addEventListener('abort', () => this.update(poll, { isGone: true }));
      this.waiting.add(poll);
      this.route(poll);
    });
  }

  /** The polls for a source's next step. Hand each back to `leave`. */
  enter(source: Source): Poll[] {
    const polls = [...this.waiting].filter((it) => (it.at ? it.at === source : it.seen.get(source) !== source.changes));
    for (const poll of polls) {
      poll.at = source;
      poll.seen.set(source, source.changes);
    }
    return polls;
  }

  /** Returns whether the worker is still there to take the leases. */
  leave(poll: Poll, leases: Lease[]): boolean {
    if (leases.length > 0 && !poll.isGone) poll.answer(leases, poll.at);
    else this.update(poll, { at: undefined });
    return !poll.isGone;
  }

  endAll(): void {
    for (const poll of this.waiting) this.update(poll, { isGone: true });
  }

  private update(poll: Poll, change: Partial<Poll>): void {
    Object.assign(poll, change);
    if (!poll.at) this.route(poll);
  }

  private route(poll: Poll): void {
    const { sources } = this;
    if (poll.isGone || (poll.isLate && poll.seen.size === sources.length)) return poll.answer([]);
    const unseen = sources.filter((source) => poll.seen.get(source) !== source.changes);
    if (unseen.length === 0) return;
    // At random, so that a busy source does not starve the rest.
    poll.at = unseen[Math.floor(Math.random() * unseen.length)];
    poll.at!.kick();
  }
}
