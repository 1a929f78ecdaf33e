import { Batcher } from '@evenkeel/batch';
import { backoffMs } from '@evenkeel/retry';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { post, QueueError, type ConnectionOptions } from './connection';

const MAX_BATCH = 1000;
const MAX_REASON_LENGTH = 500;
/** A lease holds about this much work, so that slow messages go alone and quick ones share a trip. */
const RUN_MS = 20;
/** A poll may have been answered already. If it were dropped, its queues would wait for the leases to run out. */
const LAST_POLL_MS = 250;
const RECONNECT = { firstMs: 100, maxMs: 5000 };

export interface Message<Body> {
  /** The same on every delivery. */
  id: string;
  queue: string;
  /** Parsed if its content type is JSON, a `Uint8Array` if it is bytes, and otherwise a string. */
  body: Body;
  contentType: string;
  /** 1 at first. */
  attempt: number;
}

/** Returning acknowledges the message. Throwing has it tried again, ahead of the rest of its queue. */
export type Handler<Body> = (message: Message<Body>) => unknown;

export interface WorkerOptions extends ConnectionOptions {
  /** Only these queues. The default is all that are kept for workers. */
  queues?: string[];
  /** Handlers running at once, 10 by default. Each queue's own concurrency holds as well. */
  concurrency?: number;
  /** The most messages of one queue to lease at once, 32 by default. A crash repeats up to this many of each. */
  maxRun?: number;
  /** Hears of failed calls to the service, which are tried again. The default prints them. */
  onError?: (error: QueueError) => void;
}

/** Thrown by a handler, it makes the message a dead letter at once. */
export class PermanentError extends Error {
  override readonly name = 'PermanentError';
}

/** Thrown by a handler, it holds the queue for a while, and costs the message no attempt. */
export class RetryAfterError extends Error {
  override readonly name = 'RetryAfterError';

  constructor(
    readonly delayMs: number,
    message = 'the worker asked for a pause',
  ) {
    super(message);
  }
}

type Report = { token: string } & Record<string, unknown>;

interface Lease {
  token: string;
  queue: string;
  expiresInMs: number;
  messages: { id: string; message: string; encoding?: 'base64'; contentType: string; attempts: number }[];
}

function bodyOf({ message, encoding, contentType }: Lease['messages'][number]): unknown {
  if (encoding || contentType === 'application/octet-stream') return Buffer.from(message, encoding);
  if (!/^[^;]*[/+]json *(;|$)/i.test(contentType)) return message;
  try {
    return JSON.parse(message);
  } catch (error) {
    throw new PermanentError(`The message is not JSON: ${(error as Error).message}`);
  }
}

function failureOf(error: unknown): object {
  const reason = String((error as Error | undefined)?.message ?? error).slice(0, MAX_REASON_LENGTH);
  const delayMs = error instanceof RetryAfterError ? Math.min(Math.max(error.delayMs || 0, 0), 2 ** 31) : undefined;
  const retryAfter = delayMs === undefined ? undefined : `${Math.ceil(delayMs)}ms`;
  return { outcome: 'fail', reason, retryAfter, permanent: error instanceof PermanentError };
}

/** Pulls messages and hands them to a handler, each queue's in order. It starts at once, and outlasts outages. */
export class Worker<Body = unknown> {
  private readonly working = new Set<Promise<unknown>>();
  private readonly reports: Batcher<Report, boolean>;
  private readonly polling: Promise<void>;
  private call = new AbortController();
  private isStopped = false;
  private onRoom = (): void => undefined;
  private handling = 0;
  private run = 1;

  constructor(
    private readonly handler: Handler<Body>,
    private readonly options: WorkerOptions = {},
  ) {
    for (const name of ['concurrency', 'maxRun'] as const) {
      const value = options[name] ?? 1;
      if (!Number.isInteger(value) || value < 1) throw new RangeError(`${name}: expected a whole number of 1 or more`);
    }
    this.reports = new Batcher((reports) => this.report(reports), { maxWeight: MAX_BATCH });
    this.polling = this.poll();
  }

  /** Lets running handlers end, reports them, and hands back the messages that were not begun. */
  async stop(): Promise<void> {
    this.isStopped = true;
    const timer = setTimeout(() => this.call.abort(), LAST_POLL_MS);
    await this.polling;
    clearTimeout(timer);
    await Promise.all(this.working);
  }

  private async poll(): Promise<void> {
    const { queues, concurrency = 10 } = this.options;
    for (let failures = 0; !this.isStopped;) {
      const max = Math.min(concurrency - this.handling, MAX_BATCH);
      if (max === 0) {
        await new Promise<void>((resolve) => (this.onRoom = resolve));
        // Handlers that end in the same turn share the poll.
        await nextTurn();
        continue;
      }
      try {
        this.call = new AbortController();
        const request = JSON.stringify({ queues, max, run: this.run });
        for (const lease of await post<Lease[]>(this.options, '/leases', request, this.call)) this.begin(lease);
        failures = 0;
      } catch (error) {
        if (this.isStopped) return;
        this.complain(error);
        this.call = new AbortController();
        await sleep(backoffMs(RECONNECT, ++failures, Math.random), null, this.call).catch(() => undefined);
      }
    }
  }

  private begin(lease: Lease): void {
    this.handling++;
    const work: Promise<unknown> = this.work(lease).then(() => this.working.delete(work));
    this.working.add(work);
  }

  private async work({ token, queue, expiresInMs, messages }: Lease): Promise<void> {
    let isOurs = true;
    const renewal = setInterval(() => {
      const renewing = this.reports.add({ token, outcome: 'extend' });
      renewing.then((isLive) => (isOurs = isLive)).catch(() => undefined);
    }, expiresInMs / 3);

    const startedAt = performance.now();
    let ending: object = { outcome: 'ack' };
    let done = 0;
    try {
      // A handler that keeps the event loop busy would starve the renewal, so a slow run is cut short.
      const stopAt = startedAt + expiresInMs / 3;
      for (; done < messages.length && isOurs && !this.isStopped && performance.now() < stopAt; done++) {
        const message = messages[done]!;
        const { id, contentType, attempts } = message;
        await this.handler({ id, queue, body: bodyOf(message) as Body, contentType, attempt: attempts + 1 });
      }
      const fitting = Math.floor((RUN_MS * done) / (performance.now() - startedAt)) || 1;
      this.run = Math.min(fitting, this.options.maxRun ?? 32, MAX_BATCH);
    } catch (error) {
      ending = failureOf(error);
    }
    clearInterval(renewal);
    // The next poll does not wait for the report, so the service can answer both in one step.
    this.handling--;
    this.onRoom();
    await this.settle({ token, done, ...ending }, expiresInMs);
  }

  /** Tries for as long as the lease could live. */
  private async settle(report: Report, forMs: number): Promise<void> {
    const giveUpAt = performance.now() + forMs;
    for (let failures = 1; ; failures++) {
      try {
        const isLive = await this.reports.add(report);
        if (!isLive && failures === 1) this.complain(new QueueError('A lease expired, so its messages repeat.', 409));
        return;
      } catch {
        if (this.isStopped || performance.now() > giveUpAt) return;
        await sleep(backoffMs(RECONNECT, failures, Math.random));
      }
    }
  }

  /** Returns whether each token was still live. */
  private async report(reports: Report[]): Promise<boolean[]> {
    try {
      const { stale } = await post<{ stale: string[] }>(this.options, '/leases/settle', JSON.stringify(reports));
      return reports.map(({ token }) => !stale.includes(token));
    } catch (error) {
      if ((error as QueueError).status === 409) return reports.map(() => false);
      this.complain(error);
      throw error;
    }
  }

  private complain(error: unknown): void {
    const { onError = ({ message }): void => console.error(`evenkeel/queue: ${message}`) } = this.options;
    onError(error as QueueError);
  }
}
