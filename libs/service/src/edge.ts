import { messageOf, type Log } from '@evenkeel/logging';
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { opensPage, pathOf, type Access } from './access';
import type { HotRoute, HotRoutes } from './hot-routes';
import type { Lifecycle } from './lifecycle';
import type { RequestCounts } from './metrics';
import { Problem, sendProblem } from './problem';

const NO_ROUTE = 'none';
const stopping = new Problem(503, 'The service is stopping.', { 'retry-after': '1', connection: 'close' });

/** What every HTTP request passes first: access, CORS, hot routes. The rest goes on to Nest. */
export class Edge {
  constructor(
    private readonly access: Access,
    private readonly hotRoutes: HotRoutes,
    private readonly lifecycle: Lifecycle,
    private readonly counts: RequestCounts,
    private readonly log: Log,
  ) {}

  handle(request: IncomingMessage, response: ServerResponse, framework: RequestListener): void {
    // A client that takes us for its proxy sends the whole URL.
    if (request.url![0] !== '/') request.url = request.url!.replace(/^https?:\/\/[^/?]*\/?/i, '/');
    const path = pathOf(request);
    // On every answer, or a cache would give a site the one that was meant for no site.
    if (this.access.admitsSites) response.setHeader('vary', 'origin');
    const origin = this.access.allowedOrigin(request, path);
    if (origin) {
      response.setHeader('access-control-allow-origin', origin);
      response.setHeader('access-control-expose-headers', '*');
      if (request.method === 'OPTIONS' && request.headers['access-control-request-method']) {
        return allowPreflight(response);
      }
    }

    const refusal = this.lifecycle.stopping && path !== '/healthz' ? stopping : this.access.refusal(request, path);
    if (refusal?.status === 401 && opensPage(request, path)) {
      // A browser shows the body of a 401, so it gets the page that asks for the token.
      response.setHeader('www-authenticate', 'Bearer').statusCode = refusal.status;
    } else if (refusal) return this.fail(response, refusal, NO_ROUTE);

    const route = this.hotRoutes.byPath.get(path);
    if (route) this.serve(route, request, response);
    else framework(request, response);
  }

  /** Answers with the error, and counts that. */
  fail(response: ServerResponse, error: unknown, route: string): void {
    const problem = this.problemOf(error, route);
    if (response.headersSent) response.destroy();
    else sendProblem(response, problem);
    this.counts.add(route, problem.status);
  }

  problemOf(error: unknown, route: string): Problem {
    if (error instanceof Problem) return error;
    this.log.error('request failed', { route, error, stack: (error as Error | undefined)?.stack });
    return new Problem(500, messageOf(error));
  }

  private serve(route: HotRoute, request: IncomingMessage, response: ServerResponse): void {
    const { path } = route;
    try {
      if (request.method !== 'GET' && request.method !== 'HEAD') {
        throw new Problem(405, `${path} takes GET.`, { allow: 'GET, HEAD' });
      }
      const answering = route.handle(request, response, request.url!.slice(path.length + 1));
      if (!answering) return this.counts.add(path, response.statusCode);
      answering.then(
        () => this.counts.add(path, response.statusCode),
        (error) => this.fail(response, error, path),
      );
    } catch (error) {
      this.fail(response, error, path);
    }
  }
}

function allowPreflight(response: ServerResponse): void {
  response.writeHead(204, {
    'access-control-allow-methods': 'GET, POST, PATCH, DELETE',
    // The wildcard does not cover Authorization.
    'access-control-allow-headers': '*, authorization',
    'access-control-max-age': '600',
  });
  response.end();
}
