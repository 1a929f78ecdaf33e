import { integer } from '@evenkeel/config';
import { Log } from '@evenkeel/logging';
import { nextPageLink, pageQuery, Problem } from '@evenkeel/service';
import { Body, Controller, Delete, Get, HttpCode, Post, Query, Res } from '@nestjs/common';
import { ApiOperation, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { queueName } from '../policy/limits';
import { unavailable } from '../store/unavailable';
import { DeadLetters, type DeadLetterJson, type Filter } from './dead-letters';

// Strict, since a misspelt filter would widen a delete.
const filter = z.strictObject({
  queue: queueName.optional(),
  id: z.string().min(1).optional(),
  status: integer(100, 999).optional().describe("The receiver's last status."),
});
const bodyFilter = filter.extend({ status: z.union([z.int(), integer(100, 999)]).optional() }).optional();
const page = filter.extend({
  limit: pageQuery.limit,
  after: z
    .string()
    .regex(/^\d{1,13}(-\d{1,13})*$/, 'expected the value from a Link header')
    .optional(),
});

/** A filter in the body counts as much as one in the query. */
function combine(query: Filter, body: Filter = {}): Filter {
  const clash = (Object.keys(body) as (keyof Filter)[]).find((name) => (query[name] ?? body[name]) !== body[name]);
  if (clash) throw new Problem(400, `${clash}: the query and the body disagree`);
  return { ...query, ...body };
}

@ApiTags('Dead letters')
@Controller('dead-letters')
export class DeadLettersController {
  constructor(
    private readonly deadLetters: DeadLetters,
    private readonly log: Log,
  ) {}

  @Get()
  @ApiOperation({ summary: 'Dead letters across queues, oldest first.' })
  async list(
    @Query({ schema: page }) { after, limit, ...only }: z.output<typeof page>,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<DeadLetterJson[]> {
    const cursor = after?.split('-').map(Number) ?? [];
    const { letters, next } = await this.deadLetters.page(only, cursor, limit).catch(unavailable);
    if (next) reply.header('link', nextPageLink(reply.request.url, next.join('-')));
    return letters;
  }

  @Post('replay')
  @HttpCode(200)
  @ApiOperation({ summary: 'Moves dead letters to the end of their queues, with their ids and fresh attempts.' })
  async replay(@Query({ schema: filter }) query: Filter, @Body({ schema: bodyFilter }) body?: Filter): Promise<object> {
    const only = combine(query, body);
    const replayed = await this.deadLetters.remove(only, true).catch(unavailable);
    this.log.info('dead letters replayed', { ...only, replayed });
    return { replayed };
  }

  @Delete()
  @ApiOperation({ summary: 'Deletes dead letters.' })
  async delete(@Query({ schema: filter }) query: Filter, @Body({ schema: bodyFilter }) body?: Filter): Promise<object> {
    const only = combine(query, body);
    const deleted = await this.deadLetters.remove(only, false).catch(unavailable);
    this.log.info('dead letters deleted', { ...only, deleted });
    return { deleted };
  }
}
