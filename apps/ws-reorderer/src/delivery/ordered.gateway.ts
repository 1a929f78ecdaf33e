import { Access, Lifecycle, Problem, SETTINGS } from '@evenkeel/service';
import { Inject } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { WebSocketGateway, type OnGatewayConnection, type OnGatewayInit } from '@nestjs/websockets';
import { ServerResponse, type IncomingMessage, type Server } from 'node:http';
import type { VerifyClientCallbackAsync, WebSocket, WebSocketServer } from 'ws';
import { Relay } from '../relay';
import { parseSequence } from '../sequencing/sequence';
import type { Settings } from '../settings';
import { CLOSE_CODES } from './subscribers';

const PATH = '/ordered';
const TCP_KEEPALIVE_MS = 30_000;

const urlOf = ({ url = '' }: IncomingMessage): URL | null => URL.parse(url, 'http://unused');

/**
 * Once anything listens for upgrades, Node routes no request that offers one, and Nest hangs up on it. But Java's
 * HTTP client and `curl --http2` offer HTTP/2 with every request.
 */
function declineOtherUpgrades(server: Server): void {
  server.on('upgrade', (request: IncomingMessage) => {
    const { socket } = request;
    if (urlOf(request)?.pathname === PATH || !socket.writable) return;
    const response = new ServerResponse(request).setHeader('connection', 'close');
    response.once('finish', () => socket.destroySoon()).assignSocket(socket);
    server.emit('request', request, response);
  });
}

/** Lets subscribers in. Their messages never pass through Nest. */
@WebSocketGateway({ path: PATH, maxPayload: 4096 })
export class OrderedGateway implements OnGatewayInit, OnGatewayConnection {
  constructor(
    @Inject(SETTINGS) private readonly settings: Settings,
    private readonly access: Access,
    private readonly lifecycle: Lifecycle,
    private readonly relay: Relay,
    private readonly http: HttpAdapterHost,
  ) {}

  afterInit(server: WebSocketServer): void {
    const verify: VerifyClientCallbackAsync = ({ req }, answer) => {
      const refusal = this.refusal(req);
      if (!refusal) return answer(true);
      const { status, body, headers } = refusal;
      answer(false, status, body, { 'Content-Type': 'application/problem+json', ...headers });
    };
    server.options.verifyClient = verify;
    declineOtherUpgrades(this.http.httpAdapter.getHttpServer() as Server);
  }

  handleConnection(webSocket: WebSocket, request: IncomingMessage): void {
    // A browser shows its script the reason for a close, but not for a refused upgrade.
    const refuse = (reason: string): void => webSocket.close(CLOSE_CODES.badRequest, reason);
    const asked = urlOf(request)?.searchParams.get('after')?.trim();
    const after = asked ? parseSequence(asked) : undefined;
    if (asked && after === undefined) return refuse('?after= must be a whole number.');
    if (asked && this.settings.key.length > 0)
      return refuse('?after= is one position, but --key gives each key its own.');
    this.relay.subscribers.add(webSocket, request.socket.setKeepAlive(true, TCP_KEEPALIVE_MS), after);
  }

  private refusal(request: IncomingMessage): Problem | undefined {
    if (this.lifecycle.stopping) return new Problem(503, 'The service is stopping.');
    const isFull = this.relay.subscribers.count >= this.settings.maxSubscribers;
    return this.access.refusal(request) ?? (isFull ? new Problem(503, '--max-subscribers is reached.') : undefined);
  }
}
