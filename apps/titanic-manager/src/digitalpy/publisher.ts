import type { Log } from '@evenkeel/logging';
import Denque from 'denque';
import type { Broker } from '../broker';
import { nowMs } from '../clock';
import type { Message } from '../core/message';
import { Worker, type Lease } from '../core/worker';
import type { Settings } from '../settings';
import { parseHeader } from './frame';
import type { Subscribers } from './subscribers';

const MAX_WAITING_BYTES = 64 * 1024 * 1024;
const FRAME_OVERHEAD_BYTES = 1024;

const weightOf = ({ message }: Lease): number => message.body.length + FRAME_OVERHEAD_BYTES;

/** Publishes each frame once, in order within its topic. A topic that cannot go out holds up no other. */
export class Publisher extends Worker {
  /** Those that are fresh or wait in a line do not count against it for long: the lines have a bound in bytes. */
  override capacity = Infinity;

  private fresh: Lease[] = [];
  private readonly lines = new Map<string, { leases: Denque<Lease>; bytes: number }>();
  private waitingBytes = 0;
  private shouldRetry = false;
  private isRunning = false;

  constructor(
    private readonly subscribers: Subscribers,
    private readonly broker: Broker,
    private readonly settings: Pick<Settings, 'subscriberGraceMs' | 'retentionMs'>,
    private readonly log: Log,
  ) {
    super(broker.lanes.pools.publish);
  }

  deliver(lease: Lease): void {
    this.fresh.push(lease);
    void this.run();
  }

  /** Call it when the subscribers change, and as time passes. */
  retry(): void {
    this.shouldRetry = this.lines.size > 0;
    void this.run();
  }

  private async run(): Promise<void> {
    if (this.isRunning) return;
    this.isRunning = true;
    while (this.shouldRetry || this.fresh.length > 0) {
      if (this.shouldRetry) await this.retryLines();
      for (const lease of this.fresh.splice(0)) {
        const isBehind = this.lines.size > 0 && this.lines.has(topicOf(lease.message));
        if (isBehind || !(await this.settle(lease))) this.queue(lease);
      }
    }
    this.isRunning = false;
  }

  private async retryLines(): Promise<void> {
    this.shouldRetry = false;
    for (const [topic, { leases }] of this.lines) {
      for (let lease; (lease = leases.peekFront());) {
        const weight = weightOf(lease);
        if (!(await this.settle(lease))) break;
        this.dequeue(topic, weight);
      }
    }
  }

  /** False if it has to wait. */
  private async settle(lease: Lease): Promise<boolean> {
    const { message } = lease;
    if (message.lease !== lease) return true;
    if (!this.subscribers.wouldHear(message.body)) {
      if (nowMs() - lease.startedAt < this.settings.subscriberGraceMs) return false;
      this.setAside(message, 'nobody subscribed to it');
      return true;
    }
    if (!(await this.subscribers.publish(message.body))) return false;
    this.broker.counters.published++;
    this.broker.retire(message);
    return true;
  }

  private queue(lease: Lease): void {
    const topic = topicOf(lease.message);
    const line = this.lines.get(topic) ?? { leases: new Denque(), bytes: 0 };
    this.lines.set(topic, line);
    line.leases.push(lease);
    line.bytes += weightOf(lease);
    this.waitingBytes += weightOf(lease);
    if (this.waitingBytes > MAX_WAITING_BYTES) this.shed();
  }

  /** Sets aside the oldest frames of the longest lines, a sixteenth of the bound at a time. */
  private shed(): void {
    for (const [topic, { leases }] of [...this.lines].sort(([, a], [, b]) => b.bytes - a.bytes)) {
      for (let lease; (lease = leases.peekFront());) {
        if (this.waitingBytes <= (MAX_WAITING_BYTES * 15) / 16) return;
        this.dequeue(topic, weightOf(lease));
        if (lease.message.lease === lease) this.setAside(lease.message, 'too many frames were waiting for subscribers');
      }
    }
  }

  private dequeue(topic: string, weight: number): void {
    const line = this.lines.get(topic)!;
    line.leases.shift();
    line.bytes -= weight;
    this.waitingBytes -= weight;
    if (line.leases.isEmpty()) this.lines.delete(topic);
  }

  private setAside(message: Message, reason: string): void {
    this.log.warn('frame unheard', { topic: topicOf(message), reason });
    message.reason = reason;
    this.broker.dispatcher.setAside(message, 'unheard', Math.round(nowMs() + this.settings.retentionMs));
  }
}

const topicOf = ({ body }: Message): string => parseHeader(body)?.topic ?? '';
