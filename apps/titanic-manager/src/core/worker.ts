import type { Lane } from './lane';
import type { Message } from './message';
import { SeqMap } from './seq-map';

export interface Lease {
  message: Message;
  worker: Worker;
  /** Counts up over all deliveries. */
  turn: number;
  startedAt: number;
  /** Whether the store has been told. Most leases end before that is worth a write. */
  isRecorded: boolean;
  /** DigitalPy's deliveries are stored first, and until they have left this is false. */
  isSent: boolean;
  /** It was with a worker that died more than once, so no worker holds two of its kind. */
  isSuspect: boolean;
}

/** Whatever takes messages: one Majordomo peer, or all the peers of a PUSH or PUB socket. */
export abstract class Worker {
  /** How many leases it may hold. */
  capacity = 0;
  /** It let a lease run out, and has not been heard from since. */
  isOverdue = false;
  holdsSuspect = false;
  readonly leases = new SeqMap<Lease>();

  constructor(readonly pool: Pool) {}

  /** The peers that it stands for. */
  get peers(): number {
    return 1;
  }

  abstract deliver(lease: Lease): void;
  accepts?(message: Message): boolean;
  /** Told of each lease that runs out. It returns a reason if the message must not be tried again. */
  timedOut?(lease: Lease): string | undefined;
}

/** Workers, and the lanes that they serve. */
export class Pool {
  readonly workers: Worker[] = [];
  readonly lanes = new Set<Lane>();
  /** Those that may have a message in memory. */
  readonly activeLanes = new Set<Lane>();

  private next = 0;

  get room(): number {
    return this.workers.reduce((sum, { capacity, leases }) => sum + Math.max(0, capacity - leases.size), 0);
  }

  get peers(): number {
    return this.workers.reduce((sum, worker) => sum + worker.peers, 0);
  }

  /** The next in turn that has room. Overdue workers come last, and before them the one that `failedOn`. */
  choose(message: Message, failedOn: Worker | undefined, isSuspect: boolean): Worker | undefined {
    const { workers } = this;
    let [best, bestDoubt] = [-1, Infinity];
    for (let step = 0; step < workers.length && bestDoubt > 0; step++) {
      const index = (this.next + step) % workers.length;
      const worker = workers[index]!;
      if (worker.leases.size >= worker.capacity || (isSuspect && worker.holdsSuspect)) continue;
      const doubt = (worker.isOverdue ? 2 : 0) + (worker === failedOn ? 1 : 0);
      if (doubt < bestDoubt && worker.accepts?.(message) !== false) [best, bestDoubt] = [index, doubt];
    }
    const chosen = workers[best];
    // A hung worker is always the one with room, and would use up every attempt.
    if (chosen?.isOverdue && failedOn && workers.some((it) => !it.isOverdue && it.capacity > 0)) return undefined;
    if (chosen) this.next = best + 1;
    return chosen;
  }
}
