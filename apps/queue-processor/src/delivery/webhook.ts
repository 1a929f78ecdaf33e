import { version } from '@evenkeel/config';
import { messageOf } from '@evenkeel/logging';
import { retryAfterMs } from '@evenkeel/retry';
import axios, { AxiosHeaders } from 'axios';
import { createHmac } from 'node:crypto';
import * as http from 'node:http';
import * as https from 'node:https';
import { kindOfAnswer, type Setback } from '../policy/failure';
import type { Endpoint } from '../policy/rules';
import type { Message } from '../store/record';

const KEPT_BYTES = 500;
/** Past this, dropping the connection is cheaper than reading on in order to keep it. */
const MAX_ANSWER_BYTES = 64 * 1024;
/** Under the 5 s after which Node and Apache close an idle connection, which could cut off a call just made. */
const IDLE_MS = 4000;

// axios probes with a delay of a minute. Another for idle connections would cost system calls at each use.
const pool = { keepAlive: true, keepAliveMsecs: 60_000, timeout: IDLE_MS, maxFreeSockets: 2000 };
const agents = { http: new http.Agent(pool), https: new https.Agent(pool) };

/** axios without its merging of defaults, interceptors and transforms, which cost as much as the call itself. */
const send = axios.getAdapter('http');

/** As Standard Webhooks has it, with one signature for each secret so that secrets can be rotated. */
export function signature(secrets: Buffer[], id: string, timestamp: number, body: Buffer): string {
  const sign = (secret: Buffer): string =>
    createHmac('sha256', secret).update(`${id}.${timestamp}.`).update(body).digest('base64');
  return secrets.map((secret) => `v1,${sign(secret)}`).join(' ');
}

function headersOf(endpoint: Endpoint, queue: string, message: Message): Record<string, string> {
  const timestamp = Math.floor(Date.now() / 1000);
  const headers: Record<string, string> = {
    'user-agent': `evenkeel/${version}`,
    'accept-encoding': 'identity',
    'content-type': message.contentType,
    'evenkeel-queue': encodeURIComponent(queue),
    'evenkeel-attempt': String(message.attempts + 1),
    'webhook-id': message.id,
    'webhook-timestamp': String(timestamp),
  };
  for (const [name, value] of endpoint.headers) headers[name] = value;
  if (endpoint.secrets.length > 0) {
    headers['webhook-signature'] = signature(endpoint.secrets, message.id, timestamp, message.body);
  }
  return headers;
}

/** The status has decided the outcome already, so a body that breaks off is no failure. */
function startOf(answer: http.IncomingMessage): Promise<string> {
  return new Promise((resolve) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    answer.on('data', (chunk: Buffer) => {
      if (bytes < KEPT_BYTES) chunks.push(chunk);
      if ((bytes += chunk.length) > MAX_ANSWER_BYTES) answer.destroy();
    });
    answer.on('error', () => undefined);
    answer.on('close', () => resolve(Buffer.concat(chunks).toString('utf8', 0, KEPT_BYTES)));
  });
}

/** Posts a message, and never rejects. There is no setback if it was taken. */
export async function post(
  endpoint: Endpoint,
  queue: string,
  message: Message,
  timeoutMs: number,
  onSent: () => void,
): Promise<Setback | undefined> {
  let timer: NodeJS.Timeout | undefined;
  // Node's own transport follows no redirect, and gives us the request, to end it in whatever phase it is.
  const request = (
    { protocol, hostname, port, path, method, headers, auth, agent }: http.RequestOptions,
    onAnswer: (answer: http.IncomingMessage) => void,
  ): http.ClientRequest => {
    // Node copies the options three times a call, and axios passes many more.
    const options = { protocol, hostname, port, path, method, headers, auth, agent };
    const call = (protocol === 'https:' ? https : http).request(options, onAnswer);
    timer = setTimeout(() => call.destroy(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
    // Node ends the request on this answer with no response and no error, and axios would wait for ever.
    call.once('upgrade', (_answer, socket) => {
      socket.destroy();
      call.emit('error', new Error('101 Switching Protocols'));
    });
    return call.once('finish', onSent);
  };
  try {
    const answer = await send({
      method: 'post',
      url: endpoint.url,
      data: message.body,
      headers: new AxiosHeaders(headersOf(endpoint, queue, message)),
      transport: { request },
      httpAgent: agents.http,
      httpsAgent: agents.https,
      proxy: false,
      decompress: false,
      responseType: 'stream',
    });
    const { status, headers } = answer;
    const text = await startOf(answer.data as http.IncomingMessage);
    if (status >= 200 && status < 300) return undefined;
    const askedMs = retryAfterMs(headers['retry-after'] as string | undefined, Date.now());
    const reason = `${status} ${text.trim() || http.STATUS_CODES[status]}`;
    return { kind: kindOfAnswer(status, askedMs !== undefined), status, reason, retryAfterMs: askedMs };
  } catch (error) {
    return { kind: 'failed', reason: messageOf(error) };
  } finally {
    clearTimeout(timer);
  }
}
