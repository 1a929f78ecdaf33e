import { messageOf } from '@evenkeel/logging';
import { httpDateMs, retryAfterMs } from '@evenkeel/retry';
import { isLoopback } from '@evenkeel/service';
import axios, { type AxiosResponse } from 'axios';
import { parse } from 'lossless-json';
import { createHash } from 'node:crypto';
import type { ClientRequest } from 'node:http';
import { Agent } from 'node:https';
import { CUT_OFF, type Answer, type Failure, type Quote } from '../cache/call';
import type { Quoting } from '../cache/snapshot';
import { pairsOf, type AnswerFault, type Provider } from './provider';

const MAX_ANSWER_BYTES = 1024 * 1024;
const MAX_WORDS_LENGTH = 200;

const HEADLINES = {
  server: 'The upstream failed',
  garbled: 'The upstream sent a garbled answer',
  refused: 'The upstream refused the token',
  quota: "The upstream's quota is spent",
  rejected: 'The upstream rejected the request',
  network: 'The upstream cannot be reached',
  timeout: 'The upstream timed out',
} satisfies Record<AnswerFault, string>;

export interface UpstreamOptions {
  provider: Provider;
  url: string;
  key: string;
  currencies: readonly string[];
  waitMs: number;
}

function kindOf(status: number): AnswerFault {
  if (status === 401 || status === 403) return 'refused';
  if (status === 429) return 'quota';
  if (status === 408) return 'timeout';
  return status >= 300 && status < 500 ? 'rejected' : 'server';
}

/** People give a provider's address with or without the start of its path, such as `/api` or `/v2`. */
function locate(root: string, path: string): URL {
  const url = new URL(root);
  const given = url.pathname.replace(/\/+$/, '');
  const [route = '', query = ''] = path.split('?');
  const starts = route.split('/').map((_, count, parts) => parts.slice(0, count + 1).join('/'));
  url.pathname = given + route.slice(starts.findLast((start) => given.endsWith(start))!.length);
  url.search = [url.search.slice(1), query].filter(Boolean).join('&');
  return url;
}

function parseJson(text: string): unknown {
  try {
    // Of a key with two values neither can be trusted, but the rest of the answer can.
    return parse(text, null, { onDuplicateKey: () => null });
  } catch {
    return undefined;
  }
}

/** Makes the one call that brings every rate. */
export class Upstream {
  readonly quoting: Quoting;
  /** The same for every instance that asks the same place for the same pairs. */
  readonly source: string;

  private readonly url: URL;
  private readonly headers: Record<string, string>;
  private readonly pairs: ReadonlySet<string>;

  constructor(private readonly options: UpstreamOptions) {
    const { provider, url, key } = options;
    const currencies = options.currencies.toSorted();
    const { path, headers, base } = provider.request(currencies, key);
    this.url = locate(url, path);
    this.headers = headers;
    this.pairs = new Set(pairsOf(currencies, base));
    this.quoting = { base, hasSpread: provider.hasSpread };
    const identity = [this.url.origin, this.url.pathname, currencies].join(' ');
    this.source = createHash('sha256').update(identity).digest('hex').slice(0, 12);
  }

  async fetchQuotes(stopping: AbortSignal): Promise<Answer | Failure> {
    const { waitMs } = this.options;
    // axios's own timeout misses a body that trickles in.
    const abort = new AbortController();
    const cancel = (): void => abort.abort();
    const timer = setTimeout(cancel, waitMs);
    stopping.addEventListener('abort', cancel);
    try {
      stopping.throwIfAborted();
      return this.answerOf(await this.get(abort.signal));
    } catch (error) {
      if (stopping.aborted) return CUT_OFF;
      if (abort.signal.aborted) return this.failure('timeout', `no whole answer in ${waitMs} ms`);
      const message = messageOf(error);
      const isTooLarge = message.startsWith('maxContentLength');
      return isTooLarge ? this.failure('garbled', `over ${MAX_ANSWER_BYTES} bytes`) : this.failure('network', message);
    } finally {
      clearTimeout(timer);
      stopping.removeEventListener('abort', cancel);
    }
  }

  private get(signal: AbortSignal): Promise<AxiosResponse<string>> {
    return axios.get<string>(this.url.href, {
      // A kept connection that the other side has closed would cost a call.
      headers: { ...this.headers, accept: 'application/json', connection: 'close' },
      signal,
      // axios alone would leave open its connection to a proxy that has not answered.
      httpsAgent: new Agent({ signal } as object),
      // The token would follow a redirect.
      maxRedirects: 0,
      maxContentLength: MAX_ANSWER_BYTES,
      // A proxy gets a tunnel for https, but could read the token of a plain request.
      proxy: this.url.protocol === 'https:' && !isLoopback(this.url.hostname) ? undefined : false,
      responseType: 'text',
      validateStatus: null,
    });
  }

  private answerOf({ status, headers, data, request }: AxiosResponse<string>): Answer | Failure {
    // axios passes a proxy's refusal of the tunnel off as the upstream's answer.
    if (this.url.protocol === 'https:' && !('encrypted' in (request as ClientRequest).socket!)) {
      return this.failure('network', `the proxy answered HTTP ${status}`);
    }
    const sentAtMs = httpDateMs(headers.date as string | undefined);
    const outcome = this.read(status, parseJson(data));
    if (Array.isArray(outcome)) return { quotes: outcome, sentAtMs };
    const askedMs = retryAfterMs(headers['retry-after'] as string | undefined, sentAtMs ?? Date.now());
    return { ...outcome, retryAfterMs: askedMs };
  }

  private read(status: number, body: unknown): Quote[] | Failure {
    const { provider } = this.options;
    const error = provider.errorIn(body);
    if (error) return this.failure(error.kind ?? kindOf(status), `HTTP ${status}, ${this.conceal(error.words)}`);
    if (status >= 300 && status < 400)
      return this.failure('rejected', `HTTP ${status}, and redirects are not followed`);
    if (status !== 200) return this.failure(kindOf(status), `HTTP ${status}`);
    if (body === undefined) return this.failure('garbled', 'not JSON');

    const asked = provider.quotesIn(body).filter(({ pair }) => this.pairs.has(pair));
    const newest = new Map(asked.sort((a, b) => a.publishedAtMs - b.publishedAtMs).map((it) => [it.pair, it]));
    return newest.size > 0 ? [...newest.values()] : this.failure('garbled', 'no valid rate in it');
  }

  /** An upstream may quote the request in its error. */
  private conceal(words: string): string {
    const secrets = [this.options.key, this.url.password].filter(Boolean);
    const concealed = secrets.reduce((text, secret) => text.replaceAll(secret, '***'), words);
    return messageOf(concealed).slice(0, MAX_WORDS_LENGTH);
  }

  private failure(kind: AnswerFault, detail: string): Failure {
    return { kind, message: `${HEADLINES[kind]} (${detail}).` };
  }
}
