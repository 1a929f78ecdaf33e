import { Batcher } from '@evenkeel/batch';
import { Log } from '@evenkeel/logging';
import { Problem } from '@evenkeel/service';
import { Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import { uniqueId } from '../policy/ids';
import { MAX_MESSAGE_BYTES } from '../policy/limits';
import type { NewMessage } from '../store/record';
import { Shards } from '../store/shards';
import type { Appended } from '../store/store';
import { unavailable } from '../store/unavailable';

/** What a message costs beyond its body. It also keeps a step under the 8,000 values that Lua can pass to Redis. */
const MESSAGE_WEIGHT = 1024;
const MAX_STEP_WEIGHT = 4 * 1024 * 1024;
const MAX_PENDING_WEIGHT = 128 * 1024 * 1024;
const RETRY_SOON = { 'retry-after': '1' };

export interface Receipt {
  id: string;
  /** Its idempotency key was known, so nothing was stored, and `id` is that of the first message. */
  duplicate?: true;
}

export function newMessage(
  queue: string,
  body: Buffer | string,
  contentType: string,
  idempotencyKey?: string,
): NewMessage {
  const bytes = Buffer.byteLength(body);
  if (bytes > MAX_MESSAGE_BYTES) throw new Problem(413, `A message of ${bytes} bytes is over the limit of 1 MiB.`);
  return { queue, id: uniqueId(), contentType, body, bytes, idempotencyKey };
}

const weigh = (batch: NewMessage[]): number => batch.reduce((sum, it) => sum + it.bytes + MESSAGE_WEIGHT, 0);

/** Stores what senders bring. All that arrives during one write goes into the next. */
@Injectable()
export class Intake implements BeforeApplicationShutdown {
  accepted = 0;
  duplicates = 0;

  private readonly writers: Batcher<NewMessage[], Appended>[];

  constructor(
    private readonly shards: Shards,
    private readonly log: Log,
  ) {
    this.writers = shards.stores.map(
      (_, shard) => new Batcher((batches) => this.write(shard, batches), { maxWeight: MAX_STEP_WEIGHT, weigh }),
    );
  }

  /** Resolves once they are stored: in order, and all or none on each shard. */
  accept(messages: NewMessage[]): Promise<Receipt[]> {
    return this.writers.length === 1 ? this.acceptOn(0, messages) : this.spread(messages);
  }

  async beforeApplicationShutdown(): Promise<void> {
    await Promise.all(this.writers.map((writer) => writer.drain()));
  }

  private async spread(messages: NewMessage[]): Promise<Receipt[]> {
    const homes = messages.map(({ queue }) => this.shards.indexOf(queue));
    const parts = this.writers.map((): NewMessage[] => []);
    messages.forEach((message, index) => parts[homes[index]!]!.push(message));
    const receipts = await Promise.all(parts.map(async (part, shard) => (await this.acceptOn(shard, part)).values()));
    return homes.map((shard) => receipts[shard]!.next().value!);
  }

  private async acceptOn(shard: number, messages: NewMessage[]): Promise<Receipt[]> {
    if (messages.length === 0) return [];
    const writer = this.writers[shard]!;
    if (writer.pendingWeight > MAX_PENDING_WEIGHT / this.writers.length) {
      throw new Problem(429, 'Messages arrive faster than the store can write them.', RETRY_SOON);
    }
    const repeats = await writer.add(messages);
    if (repeats === 'full') {
      this.log.warn('backlog is full');
      throw new Problem(429, 'The backlog, dead letters included, would pass --max-backlog.', RETRY_SOON);
    }
    this.accepted += messages.length - repeats.size;
    this.duplicates += repeats.size;
    return messages.map(({ id }, index) =>
      repeats.has(index) ? { id: repeats.get(index)!, duplicate: true } : { id },
    );
  }

  private async write(shard: number, batches: NewMessage[][]): Promise<Appended[]> {
    try {
      return await this.shards.stores[shard]!.append(batches);
    } catch (error) {
      this.log.error('cannot store messages', { error });
      return unavailable(error);
    }
  }
}
