import { wire } from '@evenkeel/client/titanic';
import { integer } from '@evenkeel/config';
import { nextPageLink, pageQuery, parse } from '@evenkeel/service';
import { Body, Controller, Delete, Get, HttpCode, Post, Query, Res } from '@nestjs/common';
import { ApiOperation, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { Broker } from '../broker';
import { parseKey } from '../core/lane';
import type { SetAside } from '../core/message';
import { parseHeader } from '../digitalpy/frame';
import type { Filter, Row } from '../store/store';
import { instant, show } from './bytes';

const SHOWN_BYTES = 16 * 1024;

const text = z.string().regex(/^[^\0\p{Cs}]*$/u, 'expected text');
const seq = z
  .union([z.int().positive(), integer(1)])
  .optional()
  .describe('Only the message with this number.');
const deadFilter = z.strictObject({
  service: text.optional().describe('Only those of this service, flow or topic.'),
  id: text.optional().describe('Only those with this id.'),
  seq,
});
const unheardFilter = z.strictObject({
  prefix: text.min(1).optional().describe('Only the frames that start with this.'),
  seq,
});
const deadPage = deadFilter.extend(pageQuery);
const unheardPage = unheardFilter.extend(pageQuery);
const cursor = z.object({ after: integer(0).prefault('0') });

type Filters = z.output<typeof deadFilter> & z.output<typeof unheardFilter>;
type Page = z.output<typeof deadPage>;

const filterOf = ({ service, id, seq, prefix }: Filters): Filter => ({
  lanes: service === undefined ? undefined : ['service', 'flow', 'topic'].map((kind) => `${kind}:${service}`),
  ids: id === undefined ? undefined : [id, wire.canonicalId(id) ?? id],
  seq,
  prefix: prefix === undefined ? undefined : Buffer.from(prefix),
});

function describe({ seq, id, lane, state, failures, reason, createdAt, dueAt, body, size }: Row): object {
  const { kind, name } = parseKey(lane);
  const shown = show(kind === 'service' ? Buffer.concat(wire.unpack(body)) : body);
  const header = parseHeader(body);
  const own =
    state === 'dead'
      ? { service: name, kind, attempts: failures, deadAt: instant(dueAt) }
      : { id: header?.id ?? null, topic: header?.topic ?? null, expiresAt: instant(dueAt) };
  return {
    seq,
    id,
    ...own,
    reason,
    createdAt: instant(createdAt),
    body: shown.text,
    encoding: shown.encoding,
    truncated: size > body.length,
  };
}

@ApiTags('Dead letters and unheard frames')
@Controller()
export class SetAsideController {
  constructor(private readonly broker: Broker) {}

  @Get('dead-letters')
  @ApiOperation({ summary: 'The messages that were given up on, oldest first.' })
  dead(@Query({ schema: deadPage }) page: Page, @Res({ passthrough: true }) reply: FastifyReply): Promise<object[]> {
    return this.list('dead', page, reply);
  }

  @Post('dead-letters/replay')
  @HttpCode(200)
  @ApiOperation({ summary: 'Puts dead letters back in line, with all their attempts.' })
  async replayDead(
    @Query({ schema: deadFilter }) query: Filters,
    @Body({ schema: deadFilter.optional() }) body?: Filters,
  ): Promise<object> {
    return { replayed: await this.broker.clear('replay', 'dead', filterOf({ ...body, ...query })) };
  }

  @Delete('dead-letters')
  @ApiOperation({ summary: 'Deletes dead letters.' })
  async deleteDead(
    @Query({ schema: deadFilter }) query: Filters,
    @Body({ schema: deadFilter.optional() }) body?: Filters,
  ): Promise<object> {
    return { deleted: await this.broker.clear('delete', 'dead', filterOf({ ...body, ...query })) };
  }

  @Get('unheard')
  @ApiOperation({ summary: 'The published frames that no subscriber got, oldest first.' })
  unheard(
    @Query({ schema: unheardPage }) page: Page,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<object[]> {
    return this.list('unheard', page, reply);
  }

  @Post('unheard/replay')
  @HttpCode(200)
  @ApiOperation({ summary: 'Publishes unheard frames again.' })
  async replayUnheard(
    @Query({ schema: unheardFilter }) query: Filters,
    @Body({ schema: unheardFilter.optional() }) body?: Filters,
  ): Promise<object> {
    return { replayed: await this.broker.clear('replay', 'unheard', filterOf({ ...body, ...query })) };
  }

  @Delete('unheard')
  @ApiOperation({ summary: 'Deletes unheard frames.' })
  async deleteUnheard(
    @Query({ schema: unheardFilter }) query: Filters,
    @Body({ schema: unheardFilter.optional() }) body?: Filters,
  ): Promise<object> {
    return { deleted: await this.broker.clear('delete', 'unheard', filterOf({ ...body, ...query })) };
  }

  private async list(state: SetAside, page: Page, reply: FastifyReply): Promise<object[]> {
    const { limit } = page;
    const rows = await this.broker.store.list(state, filterOf(page), parse(cursor, page).after, limit + 1, SHOWN_BYTES);
    if (rows.length > limit) void reply.header('link', nextPageLink(reply.request.url, String(rows[limit - 1]!.seq)));
    return rows.slice(0, limit).map(describe);
  }
}
