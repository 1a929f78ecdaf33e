import type { Broker } from '../broker';
import { nowMs } from '../clock';
import type { Lane } from '../core/lane';
import { Message } from '../core/message';

const MAX_BYTES = 64 * 1024 * 1024;
const REQUEST_OVERHEAD_BYTES = 1024;

/** Requests straight to a service. As in Majordomo they live in memory only, and it is the client that retries. */
export class PlainRequests {
  private readonly bySeq = new Map<number, { message: Message; bytes: number; answer: (reply: Buffer) => void }>();
  private bytes = 0;
  /** From the clock, so that a reply from before a restart cannot reach another client. */
  private nextSeq = -nowMs() * 1000;

  constructor(private readonly broker: Broker) {}

  /** False when too many are waiting. */
  add(lane: Lane, body: Buffer, answer: (reply: Buffer) => void): boolean {
    const bytes = body.length + REQUEST_OVERHEAD_BYTES;
    if (this.bytes + bytes > MAX_BYTES) return false;
    const message = new Message(lane, null, null, body, nowMs());
    message.seq = this.nextSeq--;
    message.rank = lane.newestRank;
    this.bytes += bytes;
    this.bySeq.set(message.seq, { message, bytes, answer });
    this.broker.dispatcher.offer(message);
    return true;
  }

  get(seq: number): Message | undefined {
    return this.bySeq.get(seq)?.message;
  }

  /** With no reply, the client hears nothing. */
  end(seq: number, reply?: Buffer): void {
    const request = this.bySeq.get(seq);
    if (!request) return;
    this.bySeq.delete(seq);
    this.bytes -= request.bytes;
    if (reply) this.broker.dispatcher.succeeded(request.message);
    this.broker.dispatcher.finish(request.message, 'removed');
    if (reply) request.answer(reply);
  }

  /** Drops those that have waited for a worker, or for its reply, past the ack timeout. Returns how many. */
  expire(now: number): number {
    const before = this.bySeq.size;
    for (const [seq, { message }] of this.bySeq) {
      const { lease, lane, createdAt, dueAt } = message;
      if (now < (lease ? dueAt : createdAt + lane.policy.ackTimeoutMs)) continue;
      if (lease) lease.worker.isOverdue = true;
      this.end(seq);
    }
    return before - this.bySeq.size;
  }
}
