import { onCleanUp } from '@evenkeel/testing';
import { setTimeout as sleep } from 'node:timers/promises';
import { pick, type Rig } from '../rig';
import { textOf, type Account, type Ledger } from './ledger';

const TICK_MS = 40;
const PATIENCE_MS = 2000;
const LAST_SEND_MS = 15_000;
const MAX_BATCH = 1000;
/** Of the batches that are acknowledged, as if the answer had been lost. */
const SENT_AGAIN_SHARE = 0.05;

/** Takes single messages with no idempotency key. */
export const UNKEYED_QUEUE = 'unkeyed';

const BAD_REQUESTS: [status: number, path: string, body?: string][] = [
  [400, '/receive-message?queue=bad'],
  [400, '/receive-message?message=a&queue=%FF'],
  [400, '/messages', '[{"queue":"bad","message":"cut off"'],
  [400, '/messages', '[{"queue":"bad","message":"fine"},{"queue":7}]'],
  [400, '/leases/settle', '[{"token":"\\u0000","outcome":"ack"}]'],
  [413, '/queues/bad/messages', 'x'.repeat(2 ** 20 + 1)],
  [413, '/messages', JSON.stringify(Array(MAX_BATCH + 1).fill({ queue: 'bad', message: '' }))],
];

export async function sendBadInput(rig: Rig): Promise<void> {
  const { service } = pick(rig.instances, rig.random);
  for (const [status, path, body] of BAD_REQUESTS) {
    const response = await service.fetch(path, { method: body ? 'POST' : 'GET', body });
    const answer = await response.text();
    if (response.status !== status) rig.violation('wrong', `${path} answered ${answer}, and not ${status}`);
  }
}

/** Keeps a backlog in every queue, through any of the instances. */
export class Senders {
  private isOver = false;
  private isAbandoned = false;
  private readonly running: Promise<unknown>;

  /** `portionOf` is how many messages a queue is given whenever fewer than that wait in it. */
  constructor(
    private readonly rig: Rig,
    private readonly ledger: Ledger,
    private readonly portionOf: (queue: string) => number,
  ) {
    onCleanUp(() => void (this.isOver = this.isAbandoned = true));
    this.running = Promise.all([this.repeat(() => this.sendBatch()), this.repeat(() => this.sendUnkeyed())]);
  }

  async stop(): Promise<void> {
    this.isOver = true;
    const isStuck = await Promise.race([this.running.then(() => false), sleep(LAST_SEND_MS, true, { ref: false })]);
    if (isStuck) this.rig.violation('recovery', 'messages are still refused');
  }

  private async repeat(send: () => Promise<void>): Promise<void> {
    for (; !this.isOver; await sleep(TICK_MS)) await send();
  }

  private isLow(account: Account): boolean {
    return account.waiting < this.portionOf(account.queue);
  }

  /** Sent again, with the same keys, until it is acknowledged. */
  private async sendBatch(): Promise<void> {
    const low = [...this.ledger.accounts.values()].filter((it) => it.queue !== UNKEYED_QUEUE && this.isLow(it));
    const batch = low.flatMap((account) =>
      Array.from({ length: this.portionOf(account.queue) }, () => ({ account, number: account.sent++ })),
    );
    const items = batch.map(({ account: { queue }, number }) => ({
      queue,
      message: textOf(queue, number),
      idempotencyKey: String(number),
    }));
    for (; batch.length > 0 && !this.isAbandoned; await sleep(TICK_MS)) {
      const receipts = await this.call<{ id: string }[]>('/messages', JSON.stringify(items));
      if (!receipts || this.rig.random() < SENT_AGAIN_SHARE) continue;
      return batch.forEach(({ account, number }, at) => this.ledger.acknowledge(account, number, receipts[at]!.id));
    }
  }

  private async sendUnkeyed(): Promise<void> {
    const account = this.ledger.accounts.get(UNKEYED_QUEUE)!;
    if (!this.isLow(account)) return;
    const number = account.sent++;
    const query = new URLSearchParams({ queue: UNKEYED_QUEUE, message: textOf(UNKEYED_QUEUE, number) });
    const receipt = await this.call<{ id: string }>(`/receive-message?${query.toString()}`);
    if (receipt) this.ledger.acknowledge(account, number, receipt.id);
    else account.unsure.add(number);
  }

  private async call<Answer>(path: string, body?: string): Promise<Answer | undefined> {
    const init = { method: body ? 'POST' : 'GET', body, signal: AbortSignal.timeout(PATIENCE_MS) };
    try {
      const response = await fetch(pick(this.rig.instances, this.rig.random).url + path, init);
      const answer = await response.text();
      if (response.ok) return JSON.parse(answer) as Answer;
      if (response.status !== 503) this.rig.violation('wrong', `a good message was answered with ${answer}`);
    } catch {
      // The instance is dead or stopped.
    }
    return undefined;
  }
}
