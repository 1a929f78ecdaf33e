import { setImmediate as nextTurn } from 'node:timers/promises';
import { endpointsOf, ruleOf, type ByName, type Endpoint } from '../policy/rules';
import type { Settings } from '../settings';
import type { Lease, Want } from '../store/store';
import type { Courier, Outlet } from './courier';
import type { Tally } from './tally';
import { post } from './webhook';

const CALLS_PER_TURN = 3;
/** A receiver counts calls as they arrive, and one can take this much longer on its way than another. */
const JITTER_MS = 4;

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

  carry(leases: Lease[], outlet: Outlet): void {
    this.room -= leases.length;
    void this.sendAll(leases, outlet);
  }

  /** A few at a time, so that the store's next step, which waits on the event loop, goes on meanwhile. */
  private async sendAll(leases: Lease[], outlet: Outlet): Promise<void> {
    for (const [index, lease] of leases.entries()) {
      if (index % CALLS_PER_TURN === 0) await nextTurn();
      void this.send(lease, outlet);
    }
  }

  private async send(lease: Lease, outlet: Outlet): Promise<void> {
    const { id, queue } = lease;
    const message = lease.messages[0]!;
    const onSent = (): void => outlet.depart(lease, performance.now(), -JITTER_MS);
    const setback = await post(ruleOf(this.endpoints, queue), queue, message, this.settings.webhookTimeoutMs, onSent);
    this.room++;
    const failure = setback && this.tally.judge(setback, message, { queue, id: message.id });
    outlet.settle({ lease: id, done: failure ? 0 : 1, failure });
  }
}
