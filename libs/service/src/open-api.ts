import { version, type Command } from '@evenkeel/config';
import type { INestApplication } from '@nestjs/common';
import { DocumentBuilder, SwaggerModule, type OpenAPIObject } from '@nestjs/swagger';
import { z } from 'zod';
import type { HotRoute, HotRoutes } from './hot-routes';

const PROBLEM = {
  description: 'An error. Its detail names the cause.',
  content: {
    'application/problem+json': {
      schema: { properties: { title: { type: 'string' }, status: { type: 'integer' }, detail: { type: 'string' } } },
    },
  },
};

function pathItemOf({ summary, tags, query }: HotRoute): OpenAPIObject['paths'][string] {
  const { properties = {}, required = [] } = z.toJSONSchema(query, { io: 'input', target: 'openapi-3.0' });
  const parameters = Object.entries(properties).map(([name, schema]) => ({
    name,
    in: 'query' as const,
    required: required.includes(name),
    description: (schema as { description?: string }).description,
    schema: schema as object,
  }));
  return { get: { summary, tags, parameters, responses: { 200: { description: '' } } } };
}

/** Describes the controllers and the hot routes. That is done on request, to keep it out of start-up. */
export class OpenApi {
  constructor(
    private readonly command: Pick<Command, 'name' | 'summary'>,
    private readonly hotRoutes: HotRoutes,
    private readonly application: () => INestApplication,
  ) {}

  document(): OpenAPIObject {
    const header = new DocumentBuilder()
      .setTitle(this.command.name)
      .setDescription(this.command.summary)
      .setVersion(version)
      .addBearerAuth({ type: 'http', bearerFormat: undefined, description: 'Needed with --api-token.' })
      .addSecurityRequirements('bearer')
      .build();
    const document = SwaggerModule.createDocument(this.application(), header, { autoTagControllers: false });
    const hotPaths = [...this.hotRoutes.byPath].map(([path, route]) => [path, pathItemOf(route)] as const);
    const paths = { ...Object.fromEntries(hotPaths), ...document.paths };
    const operations = Object.values(paths).flatMap((item) => Object.values(item) as { responses: object }[]);
    for (const { responses } of operations) Object.assign(responses, { default: PROBLEM });
    return { ...document, paths };
  }
}
