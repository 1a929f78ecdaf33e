import { messageOf } from '@evenkeel/logging';
import { HttpException, type ArgumentMetadata, type ExceptionFilter, type PipeTransform } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyReply } from 'fastify';
import type { RequestListener } from 'node:http';
import type { z } from 'zod';
import { pathOf } from './access';
import type { Edge } from './edge';
import { createServer, MAX_HEADER_BYTES, refuseUnreadable } from './http-server';
import type { RequestCounts } from './metrics';
import type { ServiceSettings } from './options';
import { parse, Problem, sendProblem } from './problem';

const routeOf = (reply: FastifyReply): string => reply.request.routeOptions.url ?? 'none';

/** Fastify behind our edge. Every body arrives as bytes, whatever its content type says. */
export function createAdapter(
  settings: ServiceSettings,
  edge: Edge,
  counts: RequestCounts,
  maxBodyBytes: number,
): FastifyAdapter {
  const adapter = new FastifyAdapter({
    serverFactory: (fastify: RequestListener) =>
      createServer(settings, (request, response) => edge.handle(request, response, fastify)),
    bodyLimit: maxBodyBytes,
    routerOptions: { maxParamLength: MAX_HEADER_BYTES },
    skipMiddie: true,
    clientErrorHandler: refuseUnreadable,
    frameworkErrors: (error: Error, _request: unknown, reply: FastifyReply) =>
      edge.fail(reply.raw, new Problem(400, error.message), 'none'),
  });
  const fastify = adapter.getInstance();
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
  fastify.addHook('onRequest', (request, reply, done) => {
    // Fastify would refuse a malformed one, such as `json`, with a 415 that names no cause.
    if (!request.mediaType) request.raw.headers['content-type'] = undefined;
    // A cache may keep an answer that does not say, for as long as it sees fit.
    reply.header('cache-control', 'no-store');
    done();
  });
  fastify.addHook('onResponse', (_request, reply, done) => {
    counts.add(routeOf(reply), reply.statusCode);
    done();
  });
  return adapter;
}

function jsonOf(body: Buffer | undefined): unknown {
  if (!body?.length) return undefined;
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(body));
  } catch (error) {
    throw new Problem(400, `The body is not JSON in UTF-8: ${messageOf(error)}`);
  }
}

/** Applies the zod schema of `@Body({ schema })`, `@Query({ schema })` and `@Param(name, { schema })`. */
export const schemaPipe: PipeTransform = {
  transform(value: unknown, { schema, type }: ArgumentMetadata): unknown {
    if (!schema) return value;
    return parse(schema as z.ZodType, type === 'body' ? jsonOf(value as Buffer | undefined) : value);
  },
};

/** Fastify has one error for a path that does not exist and for a method that a path does not take. */
function noRoute({ server, request }: FastifyReply): Problem {
  const url = pathOf(request.raw);
  const allow = server.supportedMethods.filter((method) => server.findRoute({ method, url })).join(', ');
  if (allow) return new Problem(405, `This route takes ${allow}.`, { allow });
  return new Problem(404, 'There is no such route. They are listed at /docs.');
}

export function problemFilter(edge: Edge, maxBodyBytes: number): ExceptionFilter {
  const translate = (error: unknown, reply: FastifyReply): unknown => {
    if (!(error instanceof HttpException)) return error;
    const status = error.getStatus();
    if (status === 404) return noRoute(reply);
    return new Problem(status, status === 413 ? `The body is over ${maxBodyBytes} bytes.` : error.message);
  };
  return {
    catch(error, host) {
      const reply = host.switchToHttp().getResponse<FastifyReply>();
      sendProblem(reply.hijack().raw, edge.problemOf(translate(error, reply), routeOf(reply)));
    },
  };
}
