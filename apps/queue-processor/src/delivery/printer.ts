import type { Log } from '@evenkeel/logging';
import { fstatSync, writeFile } from 'node:fs';
import { toJson, type Message } from '../store/record';
import { TUNING, type Lease, type Want } from '../store/store';
import type { Courier, Outlet } from './courier';

const REST_MS = 1000;
const STDOUT = 1;
const WANT: Want = { lane: 'print', leases: TUNING.claimMessages, run: TUNING.claimMessages };

// eslint-disable-next-line no-control-regex -- they are what it looks for
const CONTROLS = /[\x00-\x1f\x7f-\x9f\u2028\u2029]/g;
const SHORT_ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

const escape = (control: string): string =>
  SHORT_ESCAPES[control] ?? `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`;

function lineOf(format: 'text' | 'json', queue: string, message: Message): string {
  if (format === 'text') return message.body.toString().replace(CONTROLS, escape);
  const { id, message: body, encoding, contentType } = toJson(message);
  return JSON.stringify({ id, queue, message: body, encoding, contentType }).replace(CONTROLS, escape);
}

export type Write = (text: string, done: (error?: Error | null) => void) => void;

export function openStdout(): Write {
  // To a file, process.stdout reports success for a write that a full disk has cut short.
  if (fstatSync(STDOUT).isFile()) return (text, done) => writeFile(STDOUT, text, done);
  process.stdout.on('error', () => undefined);
  return (text, done) => process.stdout.write(text, done);
}

/** Takes one claim at a time, so that lines come in order of arrival, and a blocked stdout holds no more than that. */
export class Printer implements Courier {
  private isBusy = false;

  constructor(
    private readonly format: 'text' | 'json',
    private readonly write: Write,
    private readonly wake: () => void,
    private readonly log: Log,
  ) {}

  want(): Want | undefined {
    return this.isBusy ? undefined : WANT;
  }

  carry(leases: Lease[], outlet: Outlet): void {
    const lines = leases
      .flatMap(({ queue, messages }) =>
        messages.map((it) => ({ order: it.order, text: lineOf(this.format, queue, it) })),
      )
      .sort((a, b) => a.order - b.order);
    this.isBusy = true;
    this.write(`${lines.map((line) => line.text).join('\n')}\n`, (error) => {
      const sentAt = performance.now();
      for (const lease of leases) {
        outlet.depart(lease, sentAt);
        outlet.settle({ lease: lease.id, done: error ? 0 : lease.messages.length });
      }
      if (error) this.rest(error);
      else this.isBusy = false;
    });
  }

  private rest(error: Error): void {
    this.log.error('cannot print, so messages are kept', { error });
    setTimeout(() => {
      this.isBusy = false;
      this.wake();
    }, REST_MS);
  }
}
