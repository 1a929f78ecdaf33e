import { wire } from '@evenkeel/client/titanic';
import type { Broker } from '../broker';
import type { Lane } from '../core/lane';
import type { Message } from '../core/message';
import { Worker, type Lease } from '../core/worker';
import { EMPTY, REQUEST, type Peer } from './peer';

/** Names one delivery. A worker sends it back as it is, and it still means the same after a restart. */
export const tokenOf = ({ seq, deliveries }: Message): string => `${seq}.${deliveries}`;

export function seqOf(token: string): number | undefined {
  const seq = Number(token.slice(0, token.indexOf('.') + 1));
  return seq !== 0 && Number.isSafeInteger(seq) ? seq : undefined;
}

export abstract class ServiceWorker extends Worker {
  constructor(
    readonly peer: Peer,
    readonly lane: Lane,
    protected readonly broker: Broker,
  ) {
    super(lane.pool);
  }
}

/** Speaks MDP 0.1, and so takes one request at a time. */
export class PlainWorker extends ServiceWorker {
  override capacity = 1;
  /** Some workers never beat, and would take our heartbeat for a request. */
  hasBeaten = false;
  heardAt = 0;

  deliver({ message }: Lease): void {
    this.broker.delivering(message);
    this.peer.command(REQUEST, Buffer.from(tokenOf(message)), EMPTY, ...wire.unpack(message.body));
  }
}

export class BatchedWorker extends ServiceWorker {
  private readonly leaseMs = String(this.lane.policy.ackTimeoutMs);

  deliver({ message }: Lease): void {
    const { id, failures, body } = message;
    this.broker.delivering(message);
    this.peer.outbox.add('WORK', tokenOf(message), id ?? '', String(failures + 1), this.leaseMs, body);
  }
}
