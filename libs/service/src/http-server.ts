import { messageOf } from '@evenkeel/logging';
import * as http from 'node:http';
import * as https from 'node:https';
import type { Socket } from 'node:net';
import type { ServiceSettings } from './options';
import { Problem } from './problem';

export const MAX_HEADER_BYTES = 64 * 1024;

const LIMITS = {
  // Longer than the 60 s for which load balancers keep an idle connection, so that they close it first.
  keepAliveTimeout: 72_000,
  requestTimeout: 60_000,
  // Node looks for late requests only this often.
  connectionsCheckingInterval: 5000,
  maxHeaderSize: MAX_HEADER_BYTES,
} satisfies http.ServerOptions;

const IDLE_SWEEP_MS = 50;
const LAST_ANSWERS_MS = 2000;

export function createServer(
  { tlsCert: cert, tlsKey: key }: ServiceSettings,
  serve: http.RequestListener,
): http.Server {
  try {
    return cert ? https.createServer({ ...LIMITS, cert, key }, serve) : http.createServer(LIMITS, serve);
  } catch (error) {
    throw new Error(`--tls-cert and --tls-key are not a certificate and its key: ${messageOf(error)}.`, {
      cause: error,
    });
  }
}

function problemOf({ code, message }: NodeJS.ErrnoException): Problem {
  if (code === 'ERR_HTTP_REQUEST_TIMEOUT') {
    return new Problem(408, `The request did not arrive within ${LIMITS.requestTimeout / 1000} s.`);
  }
  if (code === 'HPE_HEADER_OVERFLOW')
    return new Problem(431, `The URL and headers are over ${MAX_HEADER_BYTES} bytes.`);
  return new Problem(400, `This is not valid HTTP (${message}). In a URL, percent-encode spaces and all but ASCII.`);
}

/** Answers what Node could not read as a request. There is no response object for that, only the socket. */
export function refuseUnreadable(error: NodeJS.ErrnoException, socket: Socket): void {
  const { status, body } = problemOf(error);
  const head = [
    `HTTP/1.1 ${status} ${http.STATUS_CODES[status]}`,
    'content-type: application/problem+json',
    `content-length: ${Buffer.byteLength(body)}`,
    'connection: close',
  ];
  if (socket.writable) socket.write(`${head.join('\r\n')}\r\n\r\n${body}`);
  socket.destroy();
}

/**
 * A server that stops listening still waits for each connection that is busy then: one that is kept alive afterwards,
 * or whose client has stalled. This ends them, until `closing` settles.
 */
export async function endConnections(server: http.Server, closing: Promise<void>): Promise<void> {
  let closedForMs = 0;
  const sweep = setInterval(() => {
    if (server.listening) return;
    closedForMs += IDLE_SWEEP_MS;
    if (closedForMs < LAST_ANSWERS_MS) server.closeIdleConnections();
    else server.closeAllConnections();
  }, IDLE_SWEEP_MS);
  await closing.finally(() => clearInterval(sweep));
}
