import { messageOf } from '@evenkeel/logging';
import { HttpException, type ArgumentMetadata, type ExceptionFilter, type PipeTransform } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyReply } from 'fastify';
import * as http from 'node:http';
import * as https from 'node:https';
import type { z } from 'zod';
import type { Edge } from './edge';
import type { RequestCounts } from './metrics';
import type { ServiceSettings } from './options';
import { parse, Problem, sendProblem } from './problem';

// Longer than the 60 s for which load balancers keep an idle connection, so that they close it first.
const KEEP_ALIVE_MS = 72_000;
const REQUEST_TIMEOUT_MS = 60_000;
const MAX_HEADER_BYTES = 64 * 1024;

const routeOf = (reply: FastifyReply): string => reply.request.routeOptions.url ?? 'none';

function createServer({ tlsCert: cert, tlsKey: key }: ServiceSettings, listener: http.RequestListener): http.Server {
  const limits = {
    keepAliveTimeout: KEEP_ALIVE_MS,
    requestTimeout: REQUEST_TIMEOUT_MS,
    maxHeaderSize: MAX_HEADER_BYTES,
  };
  try {
    return cert ? https.createServer({ ...limits, cert, key }, listener) : http.createServer(limits, listener);
  } catch (error) {
    throw new Error(`--tls-cert and --tls-key are not a certificate and its key: ${messageOf(error)}.`, {
      cause: error,
    });
  }
}

/** Fastify behind our edge. Every body arrives as bytes, whatever its content type says. */
export function createAdapter(
  settings: ServiceSettings,
  edge: Edge,
  counts: RequestCounts,
  maxBodyBytes: number,
): FastifyAdapter {
  const adapter = new FastifyAdapter({
    serverFactory: (fastify: http.RequestListener) =>
      createServer(settings, (request, response) => edge.handle(request, response, fastify)),
    bodyLimit: maxBodyBytes,
    routerOptions: { maxParamLength: MAX_HEADER_BYTES },
    skipMiddie: true,
    frameworkErrors: (error: Error, _request: unknown, reply: FastifyReply) =>
      edge.fail(reply.raw, new Problem(400, error.message), 'none'),
  });
  const fastify = adapter.getInstance();
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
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

export function problemFilter(edge: Edge, maxBodyBytes: number): ExceptionFilter {
  const translate = (error: unknown): unknown => {
    if (!(error instanceof HttpException)) return error;
    const status = error.getStatus();
    if (status === 404) return new Problem(status, 'There is no such route. They are listed at /docs.');
    return new Problem(status, status === 413 ? `The body is over ${maxBodyBytes} bytes.` : error.message);
  };
  return {
    catch(error, host) {
      const reply = host.switchToHttp().getResponse<FastifyReply>();
      sendProblem(reply.hijack().raw, edge.problemOf(translate(error), routeOf(reply)));
    },
  };
}
