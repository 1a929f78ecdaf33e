import { setImmediate as nextTurn } from 'node:timers/promises';
import { endpointsOf, ruleOf, type ByName, type Endpoint } from '../policy/rules';
import type { Settings } from '../settings';
import type { Lease, Settlement, Want } from '../store/store';
import type { Courier } from './courier';
import type { Tally } from './tally';
import { post } from './webhook';

const CALLS_PER_TURN = 3;

/** Leases one message at a time, so that a crash repeats only the calls that were in flight. */
export class WebhookSender implements Courier {
  private readonly endpoints: ByName<Endpoint>;
  private room: number;

  constructor(
    private readonly settings: Settings,
    private readonly tally: Tally,
  ) {
    this.endpoints = endpointsOf(settings);
    this.room = Math.ceil(settings.maxInFlight / settings.shards);
  }

  want(): Want | undefined {
    return this.room > 0 ? { lane: 'webhook', leases: this.room, run: 1 } : undefined;
  }

  carry(leases: Lease[], settle: (settlement: Settlement) => void): void {
    this.room -= leases.length;
    void this.sendAll(leases, settle);
  }

  /** A few at a time, so that the store's next step, which waits on the event loop, goes on meanwhile. */
  private async sendAll(leases: Lease[], settle: (settlement: Settlement) => void): Promise<void> {
    for (const [index, lease] of leases.entries()) {
      if (index % CALLS_PER_TURN === 0) await nextTurn();
      void this.send(lease).then(settle);
    }
  }

  private async send({ id: lease, queue, messages }: Lease): Promise<Settlement> {
    const message = messages[0]!;
    const { sentAt, setback } = await post(
      ruleOf(this.endpoints, queue),
      queue,
      message,
      this.settings.webhookTimeoutMs,
    );
    this.room++;
    if (!setback) return { lease, done: 1, sentAt };
    return { lease, done: 0, sentAt, failure: this.tally.judge(setback, message, { queue, id: message.id }) };
  }
}
