import { Access, Lifecycle, Problem, SETTINGS } from '@evenkeel/service';
import { Inject } from '@nestjs/common';
import { WebSocketGateway, type OnGatewayConnection, type OnGatewayInit } from '@nestjs/websockets';
import type { IncomingMessage } from 'node:http';
import type { VerifyClientCallbackAsync, WebSocket, WebSocketServer } from 'ws';
import { Relay } from '../relay';
import { parseSequence } from '../sequencing/sequence';
import type { Settings } from '../settings';
import { CLOSE_CODES } from './subscribers';

const TCP_KEEPALIVE_MS = 30_000;

/** Lets subscribers in. Their messages never pass through Nest. */
@WebSocketGateway({ path: '/ordered', maxPayload: 4096 })
export class OrderedGateway implements OnGatewayInit, OnGatewayConnection {
  constructor(
    @Inject(SETTINGS) private readonly settings: Settings,
    private readonly access: Access,
    private readonly lifecycle: Lifecycle,
    private readonly relay: Relay,
  ) {}

  afterInit(server: WebSocketServer): void {
    const verify: VerifyClientCallbackAsync = ({ req }, answer) => {
      const refusal = this.refusal(req);
      if (!refusal) return answer(true);
      const { status, message, headers } = refusal;
      answer(false, status, JSON.stringify({ status, detail: message }), {
        'Content-Type': 'application/problem+json',
        ...headers,
      });
    };
    server.options.verifyClient = verify;
  }

  handleConnection(webSocket: WebSocket, { url = '', socket }: IncomingMessage): void {
    // A browser shows its script the reason for a close, but not for a refused upgrade.
    const refuse = (reason: string): void => webSocket.close(CLOSE_CODES.badRequest, reason);
    const asked = new URL(url, 'http://unused').searchParams.get('after')?.trim();
    const after = asked ? parseSequence(asked) : undefined;
    if (asked && after === undefined) return refuse('?after= must be a whole number.');
    if (asked && this.settings.key.length > 0)
      return refuse('?after= is one position, but --key gives each key its own.');
    this.relay.subscribers.add(webSocket, socket.setKeepAlive(true, TCP_KEEPALIVE_MS), after);
  }

  private refusal(request: IncomingMessage): Problem | undefined {
    if (this.lifecycle.stopping) return new Problem(503, 'The service is stopping.');
    const isFull = this.relay.subscribers.count >= this.settings.maxSubscribers;
    return this.access.refusal(request) ?? (isFull ? new Problem(503, '--max-subscribers is reached.') : undefined);
  }
}
