import { Batcher } from '@evenkeel/batch';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Broker } from '../broker';
import { nowMs } from '../clock';
import { Message, NO_BYTES } from '../core/message';
import { parseHeader, startsWith, type Header } from './frame';
import type { RoutingWorkers } from './routing-workers';
import { Trails } from './trails';

const TOPIC_BYTES = 1024;
const RETRY_MS = 250;

interface Arrival {
  frame: Buffer;
  header: Header | undefined;
}

/** What comes in on `--pull`: it acknowledges deliveries, and is stored to be published. */
export class Results {
  private readonly trails = new Trails();
  private readonly durablePrefixes: Buffer[];
  private readonly batcher = new Batcher<Arrival>((arrivals) => this.step(arrivals), {
    maxWeight: 4 * 1024 * 1024,
    weigh: ({ frame }) => frame.length + 1024,
  });

  constructor(
    private readonly broker: Broker,
    private readonly workers: RoutingWorkers,
    requireAck: string[],
  ) {
    this.durablePrefixes = requireAck.map((prefix) => Buffer.from(prefix));
  }

  get isSaturated(): boolean {
    return this.batcher.pendingWeight > 32 * 1024 * 1024;
  }

  add(frame: Buffer): void {
    const header = parseHeader(frame);
    const id = header?.id ?? null;
    // Frames keep their order, so one goes straight through only when none is waiting for the store to be asked.
    if (this.batcher.pendingWeight === 0 && (id === null || this.holderOf(id))) this.take({ frame, header });
    else void this.batcher.add({ frame, header });
  }

  drain(): Promise<void> {
    return this.batcher.drain();
  }

  private holderOf(id: string): Message | undefined {
    return this.broker.backlog.resident.get(this.broker.dispatcher.gates.holder(id) ?? 0);
  }

  private async step(arrivals: Arrival[]): Promise<void> {
    const ids = new Set(arrivals.flatMap(({ header }) => header?.id ?? []));
    const holders = [...ids].flatMap((id) => this.holderOf(id) ?? []);
    for (const { id } of holders) ids.delete(id!);
    const stored = new Map<string, Message[]>();
    for (const message of holders.concat(ids.size > 0 ? await this.find([...ids]) : [])) {
      if (message.lane.isGated) stored.set(message.id!, [...(stored.get(message.id!) ?? []), message]);
    }
    for (const [id, messages] of stored) if (!this.trails.has(id)) this.restoreTrails(id, messages);
    for (const arrival of arrivals) this.take(arrival, stored.get(arrival.header?.id ?? ''));
  }

  private async find(ids: string[]): Promise<Message[]> {
    for (;;) {
      const found = await this.broker.find('id', ids, TOPIC_BYTES).catch(() => undefined);
      if (found) return found;
      await sleep(RETRY_MS);
    }
  }

  /** Work that was delivered more than once keeps its first result's topic as its body, through a restart. */
  private restoreTrails(id: string, messages: Message[]): void {
    for (const { isFinished, body, deliveries } of messages) {
      if (isFinished && body.length > 0) this.trails.leave(id, deliveries, body.toString());
    }
  }

  /** The message that an answer with this id is for: the one that holds the id, or else a dead letter. */
  private awaiting(id: string, stored: Message[] = []): Message | undefined {
    const seq = this.broker.dispatcher.gates.holder(id);
    const message =
      this.holderOf(id) ?? stored.find((it) => (seq ? it.seq === seq : it.deliveries > 0 && !it.isFinished));
    return message && message.timesSent > 0 && !message.isFinished ? message : undefined;
  }

  private take({ frame, header }: Arrival, stored?: Message[]): void {
    if (!header?.id) {
      if (!header) this.broker.malformed('pull', 'it is not a DigitalPy frame, and is published as it is');
      if (header?.action !== 'received') this.broker.write({ inserts: [this.publication(frame, header)] });
      return;
    }
    const { id, action, topic } = header;
    const awaiting = this.awaiting(id, stored);
    this.trails.reconsider(id, awaiting);
    if (action === 'received') {
      const isOfEarlierWork = awaiting?.lane.kind !== 'topic' && this.trails.takeReceipt(id, awaiting);
      if (awaiting && !isOfEarlierWork) this.acknowledge(awaiting);
      return;
    }

    const ofEarlierWork = this.trails.takeResult(id, topic, awaiting);
    if (ofEarlierWork && awaiting) this.workers.passedOver(awaiting);
    if (ofEarlierWork === 'surplus') return void this.broker.counters.surplus++;
    const result = this.publication(frame, header);
    if (!ofEarlierWork && awaiting?.lane.kind === 'flow') this.acknowledge(awaiting, topic, result);
    else this.broker.write({ inserts: [result] });
  }

  private acknowledge(message: Message, topic?: string, result?: Message): void {
    if (message.lane.kind === 'flow') {
      const ticket = this.workers.answered(message);
      const copies = ticket?.skipped.length ?? 0;
      message.deliveries = message.timesSent;
      const ranTwice = copies ? () => this.workers.revive(ticket!) : undefined;
      this.trails.leave(message.id!, message.deliveries + copies, topic, ranTwice);
    }
    const kept = topic !== undefined && message.deliveries > 1 ? Buffer.from(topic) : NO_BYTES;
    this.broker.complete(message, kept, result);
    this.workers.fill();
  }

  private publication(frame: Buffer, header: Header | undefined): Message {
    const { lanes } = this.broker;
    const isDurable = this.durablePrefixes.some((prefix) => startsWith(frame, prefix));
    // With no acknowledgement to look for, its id is kept out of the store's index, where it would cost two page writes.
    if (!isDurable) return new Message(lanes.ofKey('publish:'), null, null, frame, nowMs());
    const lane = lanes.admit('topic', header?.topic ?? '') ?? lanes.ofKey('topic:');
    return new Message(lane, header?.id ?? null, null, frame, nowMs());
  }
}
