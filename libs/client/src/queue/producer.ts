import { Batcher } from '@evenkeel/batch';
import { post, QueueError, type ConnectionOptions } from './connection';

const MAX_MESSAGE_BYTES = 1024 * 1024;
const MAX_NAME_BYTES = 256;
/** A batch holds up to 1,000 messages, and up to 4 million characters, which is under the service's 16 MiB. */
const LEAST_WEIGHT = 4000;
const BATCH_WEIGHT = 1000 * LEAST_WEIGHT;

export interface SendOptions {
  /** Makes it safe to send again after an error: a key that the queue has seen stores nothing. */
  idempotencyKey?: string;
}

export interface Receipt {
  id: string;
  /** The idempotency key was known, and `id` is that of the first message. */
  duplicate?: true;
}

/** The service refuses a whole batch for one bad message, and the others may be somebody else's. */
function check(what: string, text: string, maxBytes: number): string {
  if (typeof text !== 'string') throw new QueueError(`The ${what} is missing, or has no form as text.`, 400);
  if (Buffer.byteLength(text) > maxBytes) throw new QueueError(`The ${what} is over ${maxBytes} bytes.`, 413);
  if (!text.isWellFormed()) throw new QueueError(`The ${what} is not well-formed Unicode.`, 400);
  return text;
}

function fieldsOf(body: unknown): object {
  if (typeof body === 'string') return { message: check('message', body, MAX_MESSAGE_BYTES) };
  if (!ArrayBuffer.isView(body)) {
    return { message: check('message', JSON.stringify(body), MAX_MESSAGE_BYTES), contentType: 'application/json' };
  }
  if (body.byteLength > MAX_MESSAGE_BYTES) throw new QueueError(`The message is over ${MAX_MESSAGE_BYTES} bytes.`, 413);
  return { message: Buffer.from(body.buffer, body.byteOffset, body.byteLength).toString('base64'), encoding: 'base64' };
}

/** Sends messages in the order of the calls. Those that are sent while a request is under way share the next one. */
export class Producer<Body = unknown> {
  private readonly batcher: Batcher<string, Receipt>;

  constructor(options: ConnectionOptions = {}) {
    this.batcher = new Batcher((items) => post<Receipt[]>(options, '/messages', `[${items.join(',')}]`), {
      maxWeight: BATCH_WEIGHT,
      weigh: (item) => Math.max(item.length, LEAST_WEIGHT),
    });
  }

  /** Resolves once the message is stored. A string goes as text, a `Uint8Array` as bytes, and anything else as JSON. */
  async send(queue: string, body: Body, { idempotencyKey }: SendOptions = {}): Promise<Receipt> {
    check('queue name', queue, MAX_NAME_BYTES);
    if (idempotencyKey !== undefined) check('idempotency key', idempotencyKey, MAX_NAME_BYTES);
    return this.batcher.add(JSON.stringify({ queue, idempotencyKey, ...fieldsOf(body) }));
  }

  /** Resolves once every `send` so far has succeeded or failed. */
  flush(): Promise<void> {
    return this.batcher.drain();
  }
}
