import type { Broker } from '../broker';
import { nowMs } from '../clock';
import type { Message } from '../core/message';
import { Worker, type Lease } from '../core/worker';
import type { Subscribers } from './subscribers';

/** The subscribers of the `--require-ack` topics, as one worker. */
export class DurableTopics extends Worker {
  override capacity = 4096;

  constructor(
    private readonly subscribers: Subscribers,
    private readonly broker: Broker,
    private readonly prefetch: number,
  ) {
    super(broker.lanes.pools.topic);
  }

  override accepts({ lane, body }: Message): boolean {
    return lane.inFlight < this.prefetch && this.subscribers.wouldHear(body);
  }

  deliver(lease: Lease): void {
    this.broker.record(lease, () => void this.publish(lease));
  }

  private async publish(lease: Lease): Promise<void> {
    const { broker, subscribers } = this;
    const { message } = lease;
    const hasLeft = subscribers.wouldHear(message.body) && (await subscribers.publish(message.body));
    if (message.lease !== lease) return;
    if (!hasLeft) return broker.dispatcher.undeliverable(lease, nowMs());
    broker.dispatcher.sent(lease, nowMs());
    broker.counters.published++;
    if (message.id === null) broker.complete(message);
  }
}
