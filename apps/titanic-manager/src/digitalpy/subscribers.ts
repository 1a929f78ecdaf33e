import type { XPublisher } from 'zeromq';
import { startsWith } from './frame';

/** Every DefaultRoutingWorker subscribes to the first. The worker in docs/examples/digitalpy adds the second. */
const ROUTING_WORKER = 'UPDATE_ROUTING_WORKERS~ROUTING_WORKER';
const SURVIVOR = 'TITANIC_MANAGER~SURVIVES_EXCEPTIONS';

/** The XPUB socket, and who listens to what. */
export class Subscribers {
  private readonly prefixes = new Map<string, { prefix: Buffer; count: number }>();

  constructor(private readonly socket: XPublisher) {}

  get subscriptions(): number {
    return [...this.prefixes.values()].reduce((sum, { count }) => sum + count, 0);
  }

  get includeStockWorkers(): boolean {
    return (this.prefixes.get(ROUTING_WORKER)?.count ?? 0) > (this.prefixes.get(SURVIVOR)?.count ?? 0);
  }

  /** XPUB reports a subscription as a 1, and its end as a 0, and then the prefix. */
  update(event: Buffer): void {
    if (event[0] !== 0 && event[0] !== 1) return;
    const key = event.toString('latin1', 1);
    const count = (this.prefixes.get(key)?.count ?? 0) + (event[0] ? 1 : -1);
    if (count > 0) this.prefixes.set(key, { prefix: event.subarray(1), count });
    else this.prefixes.delete(key);
  }

  wouldHear(frame: Buffer): boolean {
    for (const { prefix } of this.prefixes.values()) if (startsWith(frame, prefix)) return true;
    return false;
  }

  /** False when one of its subscribers is too far behind. Then none of them gets it. */
  async publish(frame: Buffer): Promise<boolean> {
    try {
      await this.socket.send(frame);
      return true;
    } catch {
      return false;
    }
  }
}
