import { canonicalId, ID_RULE, isServiceName, newId, SERVICE_RULE, unpack, type Command, type Fields } from './frames';
import { Link, packBody, type Body, type ConnectionOptions } from './link';

const SWEEP_MS = 250;
const RESEND_MS = 10_000;

export interface ClientOptions extends ConnectionOptions {
  /** How long a request may go unconfirmed, through reconnections, before its call fails. 30,000. */
  confirmTimeoutMs?: number;
}

export interface SendOptions {
  /** Your own id. The same id again is not run again, so a call that failed can safely be repeated. */
  id?: string;
}

export interface RequestOptions extends SendOptions {
  /** How long to wait for the reply. The request stays stored. No limit unless given. */
  timeoutMs?: number;
}

export interface Reply {
  id: string;
  /** The first frame. */
  body: Buffer;
  frames: Buffer[];
}

/**
 * - `refused`: it was not stored, or the manager could not tell.
 * - `dead`: it used up its attempts, and is a dead letter.
 * - `unknown`: there is no such request, or its reply is no longer kept.
 * - `timeout` and `closed`: we stopped waiting. It may be stored and run all the same.
 */
export type TitanicErrorCode = 'refused' | 'dead' | 'unknown' | 'timeout' | 'closed';

export class TitanicError extends Error {
  override readonly name = 'TitanicError';

  constructor(
    readonly code: TitanicErrorCode,
    readonly id: string,
    detail: string,
  ) {
    super(`Request ${id}: ${detail}`);
  }
}

interface Call {
  id: string;
  /** Until it is confirmed. */
  submission: { service: string; body: Buffer } | undefined;
  /** `watch` waits for the reply, and `take` also closes the request then. */
  mode: 'send' | 'watch' | 'take';
  startedAtMs: number;
  sentAtMs: number;
  timeoutMs: number;
  resolve(value: never): void;
  reject(error: Error): void;
}

/** Submits durable requests. The calls of one event-loop turn travel as one message. */
export class TitanicClient {
  private readonly links: Link[];
  private readonly confirmTimeoutMs: number;
  private readonly calls = new Map<string, Call[]>();
  private readonly sweeper: NodeJS.Timeout;
  private link: Link | undefined;
  private isClosed = false;

  constructor(options: ClientOptions = {}) {
    this.confirmTimeoutMs = options.confirmTimeoutMs ?? 30_000;
    this.links = Link.openAll(options, {
      changed: () => this.chooseLink(),
      received: (command, records) => this.receive(command, records),
    });
    this.sweeper = setInterval(() => this.sweep(), SWEEP_MS);
  }

  /** Resolves with the id once the request is on disk. The worker's reply is not kept. */
  send(service: string, body: Body, { id }: SendOptions = {}): Promise<string> {
    return this.call('send', id, Infinity, service, body);
  }

  /** Resolves with the worker's reply. Under an id of your own, the reply stays stored until you `forget` it. */
  request(service: string, body: Body, { id, timeoutMs = Infinity }: RequestOptions = {}): Promise<Reply> {
    return this.call(id === undefined ? 'take' : 'watch', id, timeoutMs, service, body);
  }

  /** Waits for the reply to an earlier `request`, which another process may have made. */
  reply(id: string, { timeoutMs = Infinity }: Pick<RequestOptions, 'timeoutMs'> = {}): Promise<Reply> {
    return this.call('watch', id, timeoutMs);
  }

  /** Drops a stored reply, or cancels a request that has none yet. It is not confirmed. */
  forget(id: string): void {
    (this.link ?? this.links[0])?.send('CLOSE', id);
  }

  /** Calls that are still waiting fail with `closed`. */
  close(): void {
    this.isClosed = true;
    clearInterval(this.sweeper);
    for (const link of this.links) link.close();
    for (const id of this.calls.keys()) this.settle(id, (call) => fail(call, 'closed', 'the client was closed'));
  }

  private call<Value>(
    mode: Call['mode'],
    given: string | undefined,
    timeoutMs: number,
    service?: string,
    body?: Body,
  ): Promise<Value> {
    return new Promise((resolve, reject) => {
      const id = given === undefined ? newId() : canonicalId(given);
      if (id === undefined) throw new RangeError(ID_RULE);
      if (service !== undefined && !isServiceName(service)) throw new RangeError(SERVICE_RULE);
      if (this.isClosed) throw new TitanicError('closed', id, 'the client was closed');

      const submission = service === undefined ? undefined : { service, body: packBody(body!) };
      const startedAtMs = performance.now();
      const call: Call = { id, submission, mode, startedAtMs, sentAtMs: startedAtMs, timeoutMs, resolve, reject };
      const others = this.calls.get(id);
      if (others) others.push(call);
      else this.calls.set(id, [call]);
      this.transmit(call, startedAtMs);
    });
  }

  private transmit(call: Call, nowMs: number): void {
    const { id, submission, mode } = call;
    call.sentAtMs = nowMs;
    if (!submission) this.link?.send('WATCH', id);
    else this.link?.send('SUBMIT', id, submission.service, mode === 'send' ? 'send' : 'request', submission.body);
  }

  private chooseLink(): void {
    if (this.link?.isUp) return;
    this.link = this.links.find((link) => link.isUp);
    for (const calls of this.calls.values()) for (const call of calls) this.transmit(call, performance.now());
  }

  private receive(command: Command, records: Fields): void {
    while (records.more) {
      const id = records.text();
      const status = records.word();
      if (command === 'STORED') this.stored(id, status, records.word());
      else this.answered(id, status, records.bytes());
    }
  }

  private stored(id: string, status: string, detail: string): void {
    this.settle(id, (call) => {
      if (!call.submission) return false;
      if (status !== '200') return fail(call, 'refused', detail);
      call.submission = undefined;
      if (call.mode === 'send') call.resolve(id as never);
      return call.mode === 'send';
    });
  }

  private answered(id: string, status: string, body: Buffer): void {
    this.settle(id, (call) => {
      if (call.mode === 'send' || (call.submission && status === '400')) return false;
      if (status !== '200') return fail(call, status === '500' ? 'dead' : 'unknown', body.toString());
      const frames = unpack(body);
      call.resolve({ id, body: frames[0] ?? Buffer.alloc(0), frames } satisfies Reply as never);
      if (call.mode === 'take') this.forget(id);
      return true;
    });
  }

  private sweep(): void {
    const nowMs = performance.now();
    for (const id of this.calls.keys()) {
      this.settle(id, (call) => {
        const waitedMs = nowMs - call.startedAtMs;
        if (call.submission && waitedMs > Math.min(this.confirmTimeoutMs, call.timeoutMs)) {
          const states = this.links.map((it) => `${it.address}: ${it.refusal ?? (it.isUp ? 'silent' : 'unreachable')}`);
          return fail(call, 'timeout', `not confirmed in time (${states.join('; ')})`);
        }
        if (waitedMs > call.timeoutMs) return fail(call, 'timeout', `no reply within ${call.timeoutMs} ms`);
        if (nowMs - call.sentAtMs > RESEND_MS) this.transmit(call, nowMs);
        return false;
      });
    }
  }

  /** Drops the calls under this id for which `end` returns true. */
  private settle(id: string, end: (call: Call) => boolean): void {
    const calls = this.calls.get(id) ?? [];
    // In place: the map's old tables linger until a full garbage collection, and would keep these calls' bodies alive.
    for (let index = calls.length - 1; index >= 0; index--) {
      if (!end(calls[index]!)) continue;
      calls[index] = calls.at(-1)!;
      calls.pop();
    }
    if (calls.length === 0) this.calls.delete(id);
  }
}

function fail(call: Call, code: TitanicErrorCode, detail: string): true {
  call.reject(new TitanicError(code, call.id, detail));
  return true;
}
