import { onCleanUp } from '@evenkeel/testing';
import Big from 'big.js';
import { Agent, get, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Instance } from '../instance';
import { pick, type Rig } from '../rig';
import { PAIRS, priceOf, rateJson, type Edition, type Upstream } from './upstream';

export const EXPIRATION_MS = 1500;

const READERS_PER_INSTANCE = 3;
const MAX_PAIRS = 16;
const CONVERSION_SHARE = 0.1;
const AMOUNT = '1234.56';

interface Read {
  path: string;
  rates: number;
  isRight(body: string, edition: Edition): boolean;
}

function listOf(pairs: string[]): Read {
  const distinct = [...new Set(pairs)];
  return {
    path: `/rates?pair=${pairs.join('&pair=')}`,
    rates: distinct.length,
    isRight: (body, edition) => body === `[${distinct.map((pair) => rateJson(pair, edition)).join()}]`,
  };
}

const conversionOf = (pair: string): Read => ({
  path: `/convert?from=${pair.slice(0, 3)}&to=${pair.slice(3)}&amount=${AMOUNT}`,
  rates: 1,
  isRight: (body, edition) => body.includes(`"result":"${Big(AMOUNT).times(priceOf(pair, edition)).toFixed()}"`),
});

/** Clients that read without end, and hold every answer against what the upstream sent. */
export class Readers {
  served = 0;
  /** The newest call whose rates each instance has served. */
  readonly newestSerial = new Map<Instance, number>();

  private isOver = false;
  private readonly agent = new Agent({ keepAlive: true });

  constructor(
    private readonly rig: Rig,
    private readonly upstream: Upstream,
  ) {
    onCleanUp(() => (this.isOver = true));
    for (const instance of rig.instances) {
      for (let count = 0; count < READERS_PER_INSTANCE; count++) void this.readOn(instance);
    }
  }

  private async readOn(instance: Instance): Promise<void> {
    const { random, instances } = this.rig;
    while (!this.isOver) {
      const pairs = Array.from({ length: Math.ceil(random() * MAX_PAIRS) }, () => pick(PAIRS, random));
      await this.ask(instance, random() < CONVERSION_SHARE ? conversionOf(pairs[0]!) : listOf(pairs));
      await sleep(8 * instances.length);
    }
  }

  private async ask(instance: Instance, read: Read): Promise<void> {
    const askedAtMs = performance.now();
    const response = await new Promise<IncomingMessage | undefined>((resolve) => {
      get(instance.url + read.path, { agent: this.agent }, resolve).on('error', () => resolve(undefined));
    });
    const body = response && (await text(response).catch(() => undefined));
    // An instance that is killed gives no answer.
    if (!response || body === undefined) return;

    const { statusCode, headers } = response;
    if (statusCode === 503 && Number(headers['retry-after']) >= 1 && body.includes('no valid rate')) return;
    const edition = this.upstream.editions.get(Number(/"price":(\d+)/.exec(body)?.[1]));
    if (statusCode !== 200 || !edition || !read.isRight(body, edition)) {
      return this.rig.violation('wrong', `${read.path.slice(0, 60)} gave ${statusCode} ${body.slice(0, 160)}`);
    }
    const ageMs = Math.floor(askedAtMs - edition.bornAtMs);
    const maxAgeSeconds = Number(/max-age=(\d+)/.exec(headers['cache-control'] ?? '')?.[1]);
    if (!(ageMs + 1000 * maxAgeSeconds <= EXPIRATION_MS)) {
      this.rig.violation(
        'stale',
        `a rate of call ${edition.serial} was served ${ageMs} ms old, with max-age=${maxAgeSeconds}`,
      );
    }
    this.served += read.rates;
    this.newestSerial.set(instance, edition.serial);
  }
}
