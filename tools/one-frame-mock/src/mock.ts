import { choice, integer, timeout } from '@evenkeel/config';
import type { Log } from '@evenkeel/logging';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { z } from 'zod';
import { FAULTS, type Mode } from './faults';
import { errorBody, send } from './rates';

const MAX_URL_LENGTH = 4095;
const DAY_MS = 86_400_000;

const faultQuery = z.strictObject({
  mode: choice(Object.keys(FAULTS) as Mode[]),
  delay: timeout.prefault('2s'),
  /** The fault ends by itself after so many calls. */
  calls: integer(1).optional(),
});

export class Mock {
  private fault = faultQuery.parse({ mode: 'none' });
  private calls = 0;
  private today = { day: 0, used: 0 };

  constructor(
    private readonly settings: { token: string; quota: number },
    private readonly log: Log,
  ) {}

  handle({ method, url = '', headers }: IncomingMessage, response: ServerResponse): void {
    if (url.length > MAX_URL_LENGTH) return void response.writeHead(400).end();
    const [path = ''] = url.split('?', 1);
    const query = new URLSearchParams(url.slice(path.length));
    switch (`${method} ${path}`) {
      case 'GET /rates':
        return this.answerRates(response, headers.token, query.getAll('pair'));
      case 'PUT /fault':
        return this.setFault(response, query);
      case 'GET /stats':
        return send(response, JSON.stringify({ calls: this.calls, fault: this.fault.mode }));
      case 'GET /healthz':
        return send(response, '{"status":"alive"}');
      default:
        return send(response, errorBody('Try GET /rates, PUT /fault, GET /stats or GET /healthz'), 404);
    }
  }

  private answerRates(response: ServerResponse, token: unknown, pairs: string[]): void {
    this.calls++;
    if (token !== this.settings.token) return FAULTS.forbidden(response);
    const day = Math.floor(performance.now() / DAY_MS);
    if (day !== this.today.day) this.today = { day, used: 0 };
    if (++this.today.used > this.settings.quota) return FAULTS.quota(response);

    const { mode, delay, calls } = this.fault;
    if (calls) this.fault = { mode: calls > 1 ? mode : 'none', delay, calls: calls - 1 };
    FAULTS[mode](response, pairs, delay);
  }

  private setFault(response: ServerResponse, query: URLSearchParams): void {
    const { data, error } = faultQuery.safeParse(Object.fromEntries(query));
    if (error) return send(response, errorBody(z.prettifyError(error)), 400);
    this.fault = data;
    this.log.info('fault set', data);
    send(response, JSON.stringify({ fault: data.mode }));
  }
}
