import { HotRoutes, Problem, SETTINGS } from '@evenkeel/service';
import { Inject, Injectable } from '@nestjs/common';
import { isUtf8 } from 'node:buffer';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { parse } from 'node:querystring';
import { z } from 'zod';
import { MAX_NAME_BYTES } from '../policy/limits';
import type { Settings } from '../settings';
import { PLAIN_TEXT } from '../store/record';
import { idempotencyKeyOf } from './idempotency-key';
import { Intake, newMessage } from './intake';

/** One character for each byte. The usual decoding would replace bytes that are not UTF-8. */
const AS_BYTES = {
  decodeURIComponent: (text: string): string =>
    text.replace(/%[\da-f]{2}/gi, (escape) => String.fromCharCode(parseInt(escape.slice(1), 16))),
};

function bytesOf(name: string, value: string | string[]): Buffer {
  if (typeof value !== 'string') throw new Problem(400, `${name}: expected one, but the query has ${value.length}`);
  return Buffer.from(value, 'latin1');
}

@Injectable()
export class ReceiveMessageRoute {
  constructor(
    @Inject(SETTINGS) private readonly settings: Settings,
    private readonly intake: Intake,
    hotRoutes: HotRoutes,
  ) {
    hotRoutes.add({
      path: '/receive-message',
      summary: 'Stores a message, and answers once it is stored.',
      query: z.object({
        message: z.string().describe('May be empty.'),
        queue: z.string().optional().describe('Any text up to 256 bytes. Without it, --default-queue.'),
      }),
      handle: (request, response, query) => this.receive(request, response, query),
    });
  }

  private async receive(request: IncomingMessage, response: ServerResponse, query: string): Promise<void> {
    const fields = parse(query, '&', '=', AS_BYTES);
    if (fields.message === undefined) throw new Problem(400, 'message: missing, as in /receive-message?message=hello');
    const body = bytesOf('message', fields.message);
    const name = bytesOf('queue', fields.queue ?? '');
    if (name.length > MAX_NAME_BYTES || !isUtf8(name)) {
      throw new Problem(400, `queue: expected at most ${MAX_NAME_BYTES} bytes of UTF-8`);
    }
    if (request.method === 'HEAD') return void response.writeHead(200, { 'cache-control': 'no-store' }).end();

    const queue = name.toString() || this.settings.defaultQueue;
    const contentType = isUtf8(body) ? PLAIN_TEXT : 'application/octet-stream';
    const [receipt] = await this.intake.accept([
      newMessage(queue, body, contentType, idempotencyKeyOf(request.headers)),
    ]);
    const answer = JSON.stringify(receipt);
    response.writeHead(200, {
      'content-type': 'application/json',
      'content-length': answer.length,
      'cache-control': 'no-store',
    });
    response.end(answer);
  }
}
