import { Batcher } from '@evenkeel/batch';
import { wire } from '@evenkeel/client/titanic';
import { LRUCache } from 'lru-cache';
import type { Broker } from './broker';
import { nowMs } from './clock';
import { MAX_LANES } from './core/lane';
import { isFinished, Message, REQUEST_DIGEST } from './core/message';
import type { Row } from './store/store';

const SMALL_BODY_BYTES = 16 * 1024;
const CLOSED = 'closed by its client';

export interface Submission {
  id: string;
  service: string;
  /** Packed frames. */
  body: Buffer;
  keepsReply: boolean;
}

export interface Refusal {
  /** `invalid` is the sender's fault. `unavailable` may pass. */
  kind: 'invalid' | 'unavailable';
  detail: string;
}

export type Receipt = 'stored' | 'repeat' | Refusal;

/** In Titanic's codes. The body is the reply's packed frames for 200, and otherwise says why there is none. */
export interface Outcome {
  status: '200' | '300' | '400' | '500';
  body: Buffer | string;
}

export function outcomeOf(request: Pick<Row, 'state' | 'body' | 'reason'> | undefined): Outcome {
  if (!request) return { status: '400', body: 'there is no such request' };
  const { state, body, reason } = request;
  if (state === 'replied') return { status: '200', body };
  if (state === 'dead') return { status: '500', body: `it is a dead letter: ${reason}` };
  return isFinished(state) ? { status: '400', body: 'its reply is not kept' } : { status: '300', body: '' };
}

export const wasCancelled = ({ reason }: Row): boolean => reason === CLOSED;

/** Durable requests, for the Majordomo and HTTP faces alike. */
export class Requests {
  private readonly reads = new Batcher<string, Row[]>((ids) => this.readAll(ids), { maxWeight: 1024 });
  private readonly closes = new Batcher<string>((ids) => this.closeAll(ids), { maxWeight: 4096 });
  /** A reply is mostly closed a moment after it has come, and the store need not be asked which row that is. */
  private readonly justReplied = new LRUCache<string, Message>({ maxSize: 4096, sizeCalculation: () => 1 });

  constructor(private readonly broker: Broker) {
    // On a shared store, another manager may close a request and take its id anew.
    if (broker.store.isShared) return;
    broker.outcomeListeners.push((message) => {
      if (message.state === 'replied') this.justReplied.set(message.id!, message);
      else this.justReplied.delete(message.id!);
    });
  }

  /** Calls back with a receipt for each, once they are on disk. */
  submit(submissions: Submission[], done: (receipts: Receipt[]) => void): void {
    const now = nowMs();
    const inserts: Message[] = [];
    const admitted = submissions.map((submission) => {
      const message = this.admit(submission, inserts.length, now);
      if (message instanceof Message) inserts.push(message);
      return message;
    });
    const answer = (receiptOf: (message: Message) => Receipt): void =>
      done(admitted.map((it) => (it instanceof Message ? receiptOf(it) : it)));
    this.broker.write({
      inserts,
      committed: () => answer(({ storedState }) => (storedState ? 'stored' : 'repeat')),
      refused: (detail) => answer(() => ({ kind: 'unavailable', detail })),
    });
  }

  /** As committed. Only a reply comes with its whole body. */
  async read(id: string): Promise<Row | undefined> {
    const row = (await this.reads.add(id)).find(({ digest }) => digest === REQUEST_DIGEST);
    if (row?.state !== 'replied' || row.size <= SMALL_BODY_BYTES) return row;
    return (await this.broker.store.find('seq', [row.seq], Infinity))[0];
  }

  /** The latest step of DigitalPy's work with this id. */
  async readWork(id: string): Promise<Row | undefined> {
    return (await this.reads.add(id)).findLast(({ digest }) => digest);
  }

  /** Drops the reply, or the request if it has none yet. */
  close(id: string): Promise<void> {
    return this.closes.add(id);
  }

  private admit({ id: given, service, body, keepsReply }: Submission, ahead: number, now: number): Message | Refusal {
    const { broker } = this;
    const id = wire.canonicalId(given);
    if (id === undefined) return { kind: 'invalid', detail: wire.ID_RULE };
    const known = broker.lanes.find('service', service);
    const problem = known || wire.isServiceName(service) ? wire.whyBadBody(body) : wire.SERVICE_RULE;
    if (problem) return { kind: 'invalid', detail: problem };

    const whyFull = broker.whyFull(ahead) ?? (broker.isSaturated ? broker.journal.failure : undefined);
    if (whyFull) return { kind: 'unavailable', detail: whyFull };
    const lane = known ?? broker.lanes.admit('service', service);
    if (!lane) return { kind: 'unavailable', detail: `there are ${MAX_LANES} services and flows already` };
    const message = new Message(lane, id, REQUEST_DIGEST, body, now);
    message.keepsReply = keepsReply;
    return message;
  }

  private async readAll(ids: string[]): Promise<Row[][]> {
    const byId = new Map<string | null, Row[]>(ids.map((id) => [id, []]));
    for (const row of await this.broker.store.find('id', ids, SMALL_BODY_BYTES)) byId.get(row.id)!.push(row);
    return ids.map((id) => byId.get(id)!);
  }

  private async closeAll(ids: string[]): Promise<void> {
    const { broker } = this;
    const now = nowMs();
    const known = ids.flatMap((id) => this.justReplied.peek(id) ?? []).filter(({ dueAt }) => dueAt > now);
    for (const message of known.length === ids.length ? known : await broker.find('id', ids)) {
      if (message.digest !== REQUEST_DIGEST || (message.isFinished && message.state !== 'replied')) continue;
      if (!message.isFinished) message.reason = CLOSED;
      broker.retire(message);
    }
    await new Promise<void>((committed, reject) =>
      broker.write({ committed, refused: (why) => reject(new Error(why)) }),
    );
  }
}
