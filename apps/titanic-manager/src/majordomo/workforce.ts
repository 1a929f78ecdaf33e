import { Batcher } from '@evenkeel/batch';
import { wire } from '@evenkeel/client/titanic';
import type { Log } from '@evenkeel/logging';
import type { Broker } from '../broker';
import { nowMs } from '../clock';
import { MAX_LANES } from '../core/lane';
import type { Message } from '../core/message';
import type { Lease } from '../core/worker';
import { DISCONNECT, HEARTBEAT, type Peer } from './peer';
import type { PlainRequests } from './plain-requests';
import { BatchedWorker, PlainWorker, seqOf, tokenOf, type ServiceWorker } from './service-workers';

const MISSED_BEATS = 3;

/** The workers on the ROUTER socket, plain and batched, and what they send. Methods return what is wrong, if anything. */
export class Workforce {
  private readonly workers = new Map<Peer, ServiceWorker>();
  private readonly lateReplies = new Batcher<[seq: number, reply: Buffer]>((replies) => this.completeStored(replies), {
    maxWeight: 4096,
  });

  constructor(
    private readonly broker: Broker,
    private readonly plainRequests: PlainRequests,
    private readonly heartbeatMs: number,
    private readonly log: Log,
  ) {}

  /** A batched worker gives its `prefetch`, and may say it again to change that. */
  ready(peer: Peer, service: string, prefetch?: number): string | undefined {
    if (!wire.isServiceName(service)) return wire.SERVICE_RULE;
    const lane = this.broker.lanes.admit('service', service);
    if (!lane) return `there are ${MAX_LANES} services and flows already`;

    let worker = this.workers.get(peer);
    if (!(worker instanceof BatchedWorker) || worker.lane !== lane || prefetch === undefined) {
      this.remove(peer, 'it started afresh');
      worker = new (prefetch === undefined ? PlainWorker : BatchedWorker)(peer, lane, this.broker);
      this.workers.set(peer, worker);
      this.broker.dispatcher.join(worker);
      this.log.info('worker connected', { lane: lane.key, workers: lane.pool.peers });
    }
    worker.capacity = prefetch ?? 1;
    this.hear(peer);
    return undefined;
  }

  /** Notes a sign of life, and says whether the peer is a worker that we know. */
  hear(peer: Peer): boolean {
    const worker = this.workers.get(peer);
    if (!worker) return false;
    if (worker instanceof PlainWorker) worker.heardAt = performance.now();
    worker.isOverdue = false;
    this.broker.dispatcher.wake(worker.pool);
    return true;
  }

  beat(peer: Peer): void {
    const worker = this.workers.get(peer);
    if (!(worker instanceof PlainWorker)) return;
    worker.hasBeaten = true;
    for (const lease of worker.leases.values()) this.broker.dispatcher.extend(lease, nowMs());
  }

  /** It counts from anybody and at any time, even after a restart. The first one wins. */
  reply(peer: Peer, token: string, reply: Buffer): string | undefined {
    const seq = seqOf(token);
    if (seq === undefined) return 'the reply does not carry the address of its request';
    const problem = wire.whyBadBody(reply);
    if (problem) {
      this.fail(peer, token, `its reply was refused: ${problem}`);
      return problem;
    }
    const message = this.broker.backlog.resident.get(seq);
    if (seq < 0) this.plainRequests.end(seq, reply);
    else if (message) this.complete(message, reply);
    // If the store cannot be asked, the request is delivered again.
    else this.lateReplies.add([seq, reply]).catch(() => undefined);
    return undefined;
  }

  fail(peer: Peer, token: string, reason: string): void {
    const lease = this.leaseOf(peer, token);
    if (lease && lease.message.seq < 0) this.plainRequests.end(lease.message.seq);
    else if (lease) this.broker.dispatcher.fail(lease, reason.slice(0, 1000).replace(/[\p{Cc}\p{Cs}]/gu, ' '), nowMs());
  }

  extend(peer: Peer, token: string): void {
    const lease = this.leaseOf(peer, token);
    if (lease) this.broker.dispatcher.extend(lease, nowMs());
  }

  /** One that has said goodbye, or asked for no more work, has not crashed. */
  remove(peer: Peer, reason: string, saidGoodbye = false): void {
    const worker = this.workers.get(peer);
    if (!worker) return;
    const requeued = worker.leases.size;
    this.workers.delete(peer);
    this.broker.dispatcher.leave(worker, !saidGoodbye && worker.capacity > 0, nowMs());
    this.log.info('worker disconnected', { lane: worker.lane.key, workers: worker.pool.peers, reason, requeued });
  }

  /** Call it at the heartbeat interval. A busy worker is silent, so its lease judges it instead. */
  heartbeat(): void {
    for (const [peer, worker] of this.workers) {
      if (!(worker instanceof PlainWorker) || !worker.hasBeaten) continue;
      if (worker.leases.size > 0 || performance.now() - worker.heardAt <= MISSED_BEATS * this.heartbeatMs) {
        peer.command(HEARTBEAT);
      } else {
        peer.command(DISCONNECT);
        this.remove(peer, 'it stopped beating');
      }
    }
  }

  get isBusy(): boolean {
    return [...this.workers.values()].some(({ leases }) => leases.size > 0);
  }

  /** Tells plain workers to connect anew, which they would otherwise find out only from their next heartbeat. */
  async dismiss(): Promise<void> {
    for (const [peer, worker] of this.workers) {
      if (worker instanceof PlainWorker && worker.hasBeaten) peer.command(DISCONNECT);
      this.remove(peer, 'the manager is stopping', true);
    }
    await this.lateReplies.drain();
  }

  private leaseOf(peer: Peer, token: string): Lease | undefined {
    const seq = seqOf(token) ?? 0;
    const message = seq < 0 ? this.plainRequests.get(seq) : this.broker.backlog.resident.get(seq);
    const isCurrent = message && tokenOf(message) === token && message.lease?.worker === this.workers.get(peer);
    return isCurrent ? message.lease : undefined;
  }

  private complete(message: Message, reply: Buffer): void {
    if (!message.isFinished && message.lane.kind === 'service') this.broker.complete(message, reply);
  }

  private async completeStored(replies: [seq: number, reply: Buffer][]): Promise<void> {
    const firstReplies = new Map(replies.toReversed());
    for (const message of await this.broker.find('seq', [...firstReplies.keys()]))
      this.complete(message, firstReplies.get(message.seq)!);
  }
}
