import { listen } from '@evenkeel/testing';
import { createServer } from 'node:http';

const MESSAGE_BYTES = 100;
const STALL_MS = 20_000;

export const messageOf = (number: number): string => String(number).padEnd(MESSAGE_BYTES, ' abcdefghij');

/** Takes delivered messages, and fails on one that is lost, repeated or out of its queue's order. */
export class Receiver {
  readonly times: number[] = [];

  private readonly seen = new Set<number>();
  private readonly lastOfQueue = new Map<number, number>();
  private partLine = '';
  private fault: string | undefined;
  private check = (): void => undefined;

  /** Message n is in queue n % `orderedQueues`. Leave that out for a peer that promises no order. */
  constructor(private readonly orderedQueues?: number) {}

  take(message: string): void {
    const number = parseInt(message);
    if (message.length !== MESSAGE_BYTES || this.seen.has(number)) this.fault = `repeated or damaged: ${message}`;
    if (this.orderedQueues) {
      const queue = number % this.orderedQueues;
      const expected = (this.lastOfQueue.get(queue) ?? queue - this.orderedQueues) + this.orderedQueues;
      if (number !== expected) this.fault ??= `message ${number} came in place of ${expected}`;
      this.lastOfQueue.set(queue, number);
    }
    this.seen.add(number);
    this.times.push(performance.now());
    this.check();
  }

  readonly onStdout = (chunk: Buffer): void => {
    const lines = (this.partLine + chunk.toString('latin1')).split('\n');
    this.partLine = lines.pop()!;
    for (const line of lines) this.take(line);
  };

  /** Returns the URL of a webhook that feeds it. */
  async serve(): Promise<string> {
    const server = createServer((request, response) => {
      let body = '';
      request.on('data', (chunk: Buffer) => (body += chunk.toString('latin1')));
      request.on('end', () => {
        this.take(body);
        response.writeHead(204).end();
      });
    });
    return `http://127.0.0.1:${await listen(server)}/hook`;
  }

  async has(count: number): Promise<void> {
    let before = -1;
    const watchdog = setInterval(() => {
      if (this.seen.size === before) this.fault = `only ${before} of ${count} messages came`;
      before = this.seen.size;
      this.check();
    }, STALL_MS);
    await new Promise<void>((resolve, reject) => {
      this.check = () => (this.fault ? reject(new Error(this.fault)) : this.seen.size >= count && resolve());
      this.check();
    }).finally(() => clearInterval(watchdog));
  }
}
