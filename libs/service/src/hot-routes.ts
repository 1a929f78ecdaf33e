import type { IncomingMessage, ServerResponse } from 'node:http';
import type { z } from 'zod';

/** A GET (and HEAD) route that is served straight from `node:http`: past the access check, with no framework. */
export interface HotRoute {
  path: string;
  /** For OpenAPI. */
  summary: string;
  /** For OpenAPI. */
  tags?: string[];
  /** For OpenAPI. The handler applies it, when and if it needs to. */
  query: z.ZodObject;
  /** `query` is the raw text after the `?`. A `Problem` that is thrown or rejected with becomes the answer. */
  handle(request: IncomingMessage, response: ServerResponse, query: string): void | Promise<void>;
}

export class HotRoutes {
  readonly byPath = new Map<string, HotRoute>();

  /** Call it from a provider's constructor. */
  add(route: HotRoute): void {
    this.byPath.set(route.path, route);
  }
}
