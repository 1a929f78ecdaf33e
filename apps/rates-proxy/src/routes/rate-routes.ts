import { Access, HotRoutes, Problem, SETTINGS, type HotRoute } from '@evenkeel/service';
import { Inject, Injectable } from '@nestjs/common';
import Big from 'big.js';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { z } from 'zod';
import { RatesCache, type Reading } from '../cache/rates-cache';
import { currenciesOf, type Settings } from '../settings';
import { convert } from './convert';
import { readQuery, type RatesQuery } from './query';

/** A daily rate is valid for days, but a client that kept it so long would miss the next one. */
const MAX_CLIENT_CACHE_SECONDS = 3600;
const MAX_REMEMBERED = 2000;
const MAX_REMEMBERED_LENGTH = 'from=USD&to=JPY&maxAge=120s'.length;

const from = z.string().describe('A currency code, such as USD.');
const to = z.string().describe('A currency code, or a comma list of them.');
const maxAge = z.string().optional().describe('Answer 503 rather than an older rate, as in 10m.');
const pair = z.array(z.string()).describe('Such as USDJPY, USD/JPY or a comma list. In place of from and to.');

type Render = (query: RatesQuery, reading: Reading) => string;

const renderRates: Render = ({ isList }, { rates }) =>
  isList ? `[${rates.map((rate) => rate.json).join()}]` : rates[0]!.json;

const renderRate: Render = (query, reading) => renderRates({ ...query, isList: query.pairs.length > 1 }, reading);

const renderConversions: Render = ({ amount, pairs }, { rates }) => {
  const exact = Big(amount);
  return `[${rates.map((rate, index) => convert(exact, pairs[index]!, rate)).join()}]`;
};

/** The reads of rates, which are all that counts as activity. */
@Injectable()
export class RateRoutes {
  private readonly currencies: ReadonlySet<string>;

  constructor(
    private readonly cache: RatesCache,
    @Inject(SETTINGS) settings: Settings,
    routes: HotRoutes,
    access: Access,
  ) {
    this.currencies = new Set(currenciesOf(settings));
    if (settings.publicRates) {
      access.makePublic((path) => path === '/rates' || path === '/convert' || path.startsWith('/rates/'));
    }
    routes.add({
      path: '/rates',
      tags: ['Rates'],
      summary: 'The rate for from and to, or an array of the rates for each pair.',
      query: z.object({ from: from.optional(), to: to.optional(), pair: pair.optional(), maxAge }),
      handle: this.handler(renderRates),
    });
    routes.add({
      path: '/rates/rate',
      tags: ['Rates'],
      summary: 'The rate for from and to.',
      query: z.object({ from, to, maxAge }),
      handle: this.handler(renderRate),
    });
    routes.add({
      path: '/convert',
      tags: ['Rates'],
      summary: 'An amount in other currencies, exact and rounded, all from one snapshot.',
      query: z.object({ from, to, amount: z.string().describe('Such as 12.34.'), maxAge }),
      handle: this.handler(renderConversions, true),
    });
  }

  private handler(render: Render, needsAmount = false): HotRoute['handle'] {
    const read = (text: string): RatesQuery => readQuery(text, this.currencies, needsAmount);
    const readRemembered = needsAmount ? read : remembering(read);
    return (request, response, text) => {
      const query = readRemembered(text);
      const reading = this.cache.read(query);
      if (reading) return send(request, response, render(query, reading), reading);

      return this.cache.wait(query).then((outcome) => {
        if ('rates' in outcome) return send(request, response, render(query, outcome), outcome);
        const retryAfter = Math.max(1, Math.ceil(outcome.retryAfterMs / 1000));
        throw new Problem(503, outcome.cause, { 'retry-after': String(retryAfter) });
      });
    };
  }
}

/** Short queries come again and again. Once enough are known no more are taken, so a varied load pays for no churn. */
function remembering(read: (text: string) => RatesQuery): (text: string) => RatesQuery {
  const known = new Map<string, RatesQuery>();
  return (text) => {
    if (text.length > MAX_REMEMBERED_LENGTH) return read(text);
    let query = known.get(text);
    if (query) return query;
    query = read(text);
    if (known.size < MAX_REMEMBERED) known.set(text, query);
    return query;
  };
}

/** The body is ASCII, so its length is its size. A URL and a snapshot fix the body, so the snapshot's tag will do. */
function send({ headers }: IncomingMessage, response: ServerResponse, body: string, { lifeMs, etag }: Reading): void {
  const seconds = Math.min(Math.floor(lifeMs / 1000), MAX_CLIENT_CACHE_SECONDS);
  // Without must-revalidate a cache that cannot reach us may serve an expired rate. With it, a shared one may also
  // pass on what took a token to get.
  const caching = `max-age=${seconds}, must-revalidate${headers.authorization === undefined ? '' : ', private'}`;
  const fields = ['cache-control', caching, 'etag', etag];
  const held = headers['if-none-match'];
  if (held !== undefined && (held === '*' || held.includes(etag))) return void response.writeHead(304, fields).end();
  fields.push('content-type', 'application/json', 'content-length', String(body.length));
  response.writeHead(200, fields).end(body, 'latin1');
}
