import type { Log } from '@evenkeel/logging';
import { randomInt } from 'node:crypto';
import { get } from './get';

const QUEUES = ['orders', 'emails', 'invoices'];
const MESSAGES_EVERY_MS = 15_000;
const PAIRS = ['USDJPY', 'EURUSD', 'GBPCHF', 'AUDNZD'];
const RATE_EVERY_MS = 250;

async function request(url: string, log: Log): Promise<void> {
  await get(url).catch((error: unknown) => log.warn('a demo request failed', { url, error }));
}

/** A burst of messages now and then, which come out one a second. */
export function sendMessages(baseUrl: string, log: Log): void {
  let count = 0;
  const burst = async (): Promise<void> => {
    for (const queue of QUEUES) {
      const query = new URLSearchParams({ queue, message: `demo message ${++count}, from the queue "${queue}"` });
      await request(`${baseUrl}/receive-message?${query.toString()}`, log);
    }
  };
  void burst();
  setInterval(() => void burst(), MESSAGES_EVERY_MS);
}

export function readRates(baseUrl: string, log: Log): void {
  setInterval(() => void request(`${baseUrl}/rates?pair=${PAIRS[randomInt(PAIRS.length)]}`, log), RATE_EVERY_MS);
}
