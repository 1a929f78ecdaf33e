import Denque from 'denque';
import { isServiceName, MAX_PREFETCH, SERVICE_RULE, unpack, type Fields } from './frames';
import { Link, packBody, type Body, type ConnectionOptions } from './link';

const SWEEP_MS = 50;
const MAX_BUSY_MS = 5;
const NOTHING = Buffer.alloc(0);

export interface WorkerOptions extends ConnectionOptions {
  /** How many jobs run at once. 1. */
  concurrency?: number;
  /** How many jobs it holds from each manager, running ones included. Four times `concurrency`. */
  prefetch?: number;
  /** A job's lease is extended for this long. Then the job fails, and its handler is no longer waited for. 900,000. */
  timeoutMs?: number;
}

export interface Job {
  /** The same on every attempt, so a handler can tell what it has done before. */
  id: string;
  /** From 1. */
  attempt: number;
  /** The first frame. */
  body: Buffer;
  frames: Buffer[];
}

/** What it returns is the reply. If it throws, the job is tried again later. */
export type Handler = (job: Job) => Body | void | Promise<Body | void>;

interface Held {
  link: Link;
  token: string;
  job: Job;
  leaseMs: number;
  extendedAtMs: number;
  startedAtMs: number;
}

/** Serves one service, from the moment it is made until it is closed. */
export class TitanicWorker {
  private readonly links: Link[];
  private readonly concurrency: number;
  private readonly timeoutMs: number;
  private readonly running = new Set<Held>();
  private readonly sweeper: NodeJS.Timeout;
  private waiting = new Denque<Held>();
  private prefetch: number;
  private isScheduled = false;
  private closed: Promise<void> | undefined;
  private whenIdle: (() => void) | undefined;

  constructor(
    private readonly service: string,
    private readonly handler: Handler,
    options: WorkerOptions = {},
  ) {
    const { concurrency = 1, prefetch = Math.min(4 * concurrency, MAX_PREFETCH), timeoutMs = 900_000 } = options;
    if (!isServiceName(service)) throw new RangeError(SERVICE_RULE);
    if (![concurrency, prefetch].every((it) => Number.isInteger(it) && it >= 1 && it <= MAX_PREFETCH)) {
      throw new RangeError(`concurrency and prefetch are whole numbers from 1 to ${MAX_PREFETCH}`);
    }
    this.concurrency = concurrency;
    this.prefetch = prefetch;
    this.timeoutMs = timeoutMs;
    this.links = Link.openAll(options, {
      changed: (link) => this.greet(link),
      received: (_command, records, link) => this.receive(records, link),
    });
    this.sweeper = setInterval(() => this.sweep(), SWEEP_MS);
  }

  /** Takes no more jobs, finishes those that are running, and disconnects, which hands the others back. */
  close(): Promise<void> {
    return (this.closed ??= this.finish());
  }

  private async finish(): Promise<void> {
    this.prefetch = 0;
    this.waiting.clear();
    for (const link of this.links) this.greet(link);
    if (this.running.size > 0) await new Promise<void>((resolve) => (this.whenIdle = resolve));
    clearInterval(this.sweeper);
    for (const link of this.links) link.close();
  }

  private greet(link: Link): void {
    if (link.isUp) link.send('READY', this.service, String(this.prefetch));
    // The manager gives these to somebody else.
    else this.waiting = new Denque(this.waiting.toArray().filter((held) => held.link !== link));
  }

  private receive(records: Fields, link: Link): void {
    const extendedAtMs = performance.now();
    while (records.more && this.prefetch > 0) {
      const token = records.text();
      const id = records.text();
      const attempt = Number(records.word());
      const leaseMs = Number(records.word());
      const frames = unpack(records.bytes());
      const job = { id, attempt, body: frames[0] ?? NOTHING, frames };
      this.waiting.push({ link, token, job, leaseMs, extendedAtMs, startedAtMs: 0 });
    }
    this.startJobs();
  }

  private startJobs(): void {
    const beganAtMs = performance.now();
    while (this.running.size < this.concurrency && !this.waiting.isEmpty()) {
      const nowMs = performance.now();
      // Handlers that never wait must still let replies and extensions out.
      if (nowMs - beganAtMs > MAX_BUSY_MS) return this.schedule();
      const held = this.waiting.shift()!;
      held.startedAtMs = nowMs;
      this.run(held);
    }
  }

  private schedule(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    setImmediate(() => {
      this.isScheduled = false;
      this.startJobs();
    });
  }

  private run(held: Held): void {
    try {
      const outcome = this.handler(held.job);
      if (!isThenable(outcome)) return succeed(held, outcome);
      this.running.add(held);
      void Promise.resolve(outcome)
        .then((reply) => succeed(held, reply))
        .catch((error: unknown) => fail(held, error))
        .then(() => this.release(held));
    } catch (error) {
      fail(held, error);
    }
  }

  private release(held: Held): void {
    this.running.delete(held);
    if (this.running.size === 0) this.whenIdle?.();
    this.schedule();
  }

  private sweep(): void {
    const nowMs = performance.now();
    for (const held of this.running) {
      if (nowMs - held.startedAtMs <= this.timeoutMs) continue;
      fail(held, `the handler ran for over ${this.timeoutMs} ms`);
      this.release(held);
    }
    for (const held of [...this.running, ...this.waiting.toArray()]) {
      if (!held.link.isUp || nowMs - held.extendedAtMs < held.leaseMs / 3) continue;
      held.extendedAtMs = nowMs;
      held.link.send('EXTEND', held.token);
    }
  }
}

const isThenable = (value: unknown): value is Promise<Body | void> =>
  typeof (value as Partial<Promise<unknown>> | undefined)?.then === 'function';

function succeed({ link, token }: Held, reply: Body | void): void {
  link.send('DONE', token, reply === undefined ? NOTHING : packBody(reply));
}

function fail({ link, token }: Held, error: unknown): void {
  link.send('FAIL', token, (error instanceof Error ? error.message : String(error)).slice(0, 1000));
}
