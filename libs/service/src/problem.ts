import { STATUS_CODES, type OutgoingHttpHeaders, type ServerResponse } from 'node:http';
import type { z } from 'zod';

const MAX_ISSUES_NAMED = 20;

/** An HTTP error. Its message becomes the `detail` of an RFC 9457 answer, so it names the cause. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    detail: string,
    readonly headers: OutgoingHttpHeaders = {},
  ) {
    super(detail);
  }

  get body(): string {
    return JSON.stringify({ title: STATUS_CODES[this.status], status: this.status, detail: this.message });
  }
}

export function sendProblem(response: ServerResponse, { status, body, headers }: Problem): void {
  response.writeHead(status, {
    'content-type': 'application/problem+json',
    'content-length': Buffer.byteLength(body),
    'cache-control': 'no-store',
    ...headers,
  });
  response.end(body);
}

/** Returns what the schema makes of the input, or throws one 400 that names every problem. */
export function parse<Value>(schema: z.ZodType<Value>, input: unknown): Value {
  const result = schema.safeParse(input);
  if (result.success) return result.data;

  const { issues } = result.error;
  const named = issues
    .slice(0, MAX_ISSUES_NAMED)
    .map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message));
  if (issues.length > named.length) named.push(`and ${issues.length - named.length} more`);
  throw new Problem(400, named.join('; '));
}
