import { until } from '@evenkeel/testing';
import type { Rig } from '../rig';

const IDS_KEPT = 2000;
const RECOVERY_MS = 20_000;

export const textOf = (queue: string, number: number): string => `${number} of ${queue} `.padEnd(100, '.');

/** One queue's messages are numbered from 0, and each is sent once the one before has its answer. */
export class Account {
  sent = 0;
  /** The first that has not been delivered. */
  next = 0;
  /** Sent with no key and not acknowledged: each may be delivered, at any time, or not at all. */
  readonly unsure = new Set<number>();
  readonly skipped = new Set<number>();
  readonly ids = new Map<number, string>();

  constructor(readonly queue: string) {}

  get waiting(): number {
    while (this.unsure.has(this.next)) this.next++;
    return this.sent - this.next;
  }
}

/** Compares what was acknowledged with what came out. A delivery may repeat, but only under the same id. */
export class Ledger {
  acknowledged = 0;
  readonly accounts: Map<string, Account>;

  constructor(
    private readonly rig: Rig,
    queues: string[],
  ) {
    this.accounts = new Map(queues.map((queue) => [queue, new Account(queue)]));
  }

  acknowledge(account: Account, number: number, id: string): void {
    this.acknowledged++;
    this.checkId(account, number, id);
  }

  isRepeat(queue: string, text: string): boolean {
    return parseInt(text) < (this.accounts.get(queue)?.next ?? 0);
  }

  deliver(queue: string, text: string, id: string): void {
    const [account, number] = [this.accounts.get(queue), parseInt(text)];
    if (!account || text !== textOf(queue, number) || number >= account.sent) {
      return this.rig.violation('wrong', `${queue} delivered what nobody sent: ${text.slice(0, 100)}`);
    }
    this.checkId(account, number, id);
    if (account.unsure.has(number)) return;
    if (account.skipped.delete(number)) this.rig.violation('order', `${number} of ${queue} came after a later one`);
    for (; account.next <= number; account.next++) {
      if (account.next < number && !account.unsure.has(account.next)) account.skipped.add(account.next);
      account.ids.delete(account.next - IDS_KEPT);
    }
  }

  /** Call it once the senders have stopped. */
  async finish(): Promise<void> {
    const isDrained = async (): Promise<boolean> => {
      for (const { service } of this.rig.instances) {
        const { backlog } = await service.json<{ backlog?: number }>('/stats');
        if (backlog !== 0 || !(await service.fetch('/readyz')).ok) return false;
      }
      return true;
    };
    const accounts = [...this.accounts.values()];
    if (!(await until(isDrained, RECOVERY_MS).catch(() => false))) {
      const stuck = accounts.filter((it) => it.waiting > 0).map((it) => it.queue);
      return this.rig.violation('recovery', `the backlog did not drain, in ${stuck.length} queues such as ${stuck[0]}`);
    }
    // The last lines may still be in a pipe.
    await until(() => accounts.every((it) => it.waiting === 0), 2000).catch(() => undefined);
    for (const { queue, skipped, waiting, next } of accounts) {
      const [first = next] = skipped;
      if (skipped.size + waiting > 0) this.rig.violation('lost', `${first} of ${queue} was never delivered`);
    }
  }

  private checkId({ queue, ids }: Account, number: number, id: string): void {
    const first = ids.get(number) ?? id;
    ids.set(number, first);
    if (first !== id) this.rig.violation('repeated', `${number} of ${queue} was stored as ${first} and as ${id}`);
  }
}
