import { listen, startService, until, type RunningService } from '@evenkeel/testing';
import { createServer, type IncomingHttpHeaders, type RequestListener, type ServerResponse } from 'node:http';
import type { Server } from 'node:net';

export const start = (...flags: (string | number)[]): Promise<RunningService> => startService('queue-processor', flags);

export const posting = (body: unknown, method = 'POST'): RequestInit => ({ method, body: JSON.stringify(body) });

export const send = (service: RunningService, queue: string, ...messages: string[]): Promise<{ id: string }[]> =>
  service.json('/messages', posting(messages.map((message) => ({ queue, message }))));

export const drained = (service: RunningService): Promise<unknown> =>
  until(async () => {
    const { backlog, deadLetters } = await service.json<{ backlog?: number; deadLetters: number }>('/stats');
    return backlog !== undefined && backlog === deadLetters;
  }, 50_000);

export interface Call {
  queue: string;
  text: string;
  body: Buffer;
  headers: IncomingHttpHeaders;
  at: number;
  fromPort: number | undefined;
}

/** A webhook that records its calls. */
export class Hook {
  url = '';
  readonly calls: Call[] = [];
  answer = (_call: Call, response: ServerResponse): unknown => response.end();

  static async start(serve: (listener: RequestListener) => Server = createServer, scheme = 'http'): Promise<Hook> {
    const hook = new Hook();
    const server = serve((request, response) => {
      const chunks: Buffer[] = [];
      request.on('data', (chunk: Buffer) => chunks.push(chunk));
      request.on('end', () => {
        const [body, { headers }] = [Buffer.concat(chunks), request];
        const queue = decodeURIComponent(String(headers['evenkeel-queue']));
        const call = {
          queue,
          text: body.toString(),
          body,
          headers,
          at: performance.now(),
          fromPort: request.socket.remotePort,
        };
        hook.calls.push(call);
        hook.answer(call, response);
      });
    });
    hook.url = `${scheme}://127.0.0.1:${await listen(server)}/hook`;
    return hook;
  }

  of(queue: string): Call[] {
    return this.calls.filter((call) => call.queue === queue);
  }

  texts(queue: string): string[] {
    return this.of(queue).map((call) => call.text);
  }
}
