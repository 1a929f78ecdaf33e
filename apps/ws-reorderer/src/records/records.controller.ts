import { choice, integer } from '@evenkeel/config';
import { nextPageLink } from '@evenkeel/service';
import { Controller, Get, HttpCode, Post, Query, Req, Res } from '@nestjs/common';
import { ApiOperation } from '@nestjs/swagger';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { Relay } from '../relay';
import { MAX_EVENTS, type Event } from './events';
import type { SetAsideRecord } from './set-aside';

const order = choice(['oldest', 'newest']).prefault('oldest').describe('Which come first: oldest or newest.');

const setAsideQuery = z.object({
  limit: integer(1, 10_000).prefault('1000').describe('The most messages to return, up to 10,000.'),
  after: integer(0).optional().describe('The id at which the last page ended, as in its Link header.'),
  order,
});

const eventsQuery = z.object({
  limit: integer(1, MAX_EVENTS).prefault(String(MAX_EVENTS)).describe('How many of the latest to return.'),
  type: choice(['gap', 'restart', 'reconnect']).optional().describe('Only these: gap, restart or reconnect.'),
  order,
});

@Controller()
export class RecordsController {
  constructor(private readonly relay: Relay) {}

  @Get('set-aside')
  @ApiOperation({ summary: 'Messages that did not go out, with the reason.' })
  async setAside(
    @Query({ schema: setAsideQuery }) query: z.output<typeof setAsideQuery>,
    @Req() request: FastifyRequest,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<SetAsideRecord[]> {
    const { records, more } = await this.relay.setAside.page(query);
    if (more) reply.header('link', nextPageLink(request.url, String(records.at(-1)!.id)));
    return records;
  }

  @Get('events')
  @ApiOperation({ summary: 'Recent gaps, restarts and reconnects.' })
  events(@Query({ schema: eventsQuery }) query: z.output<typeof eventsQuery>): Event[] {
    const events = this.relay.events.list(query.limit, query.type);
    return query.order === 'newest' ? events.reverse() : events;
  }

  @Post('reset')
  @HttpCode(200)
  @ApiOperation({ summary: 'Releases what is held, and takes the numbering anew from the messages that follow.' })
  reset(): { reset: number } {
    this.relay.sequencer.reset();
    return { reset: this.relay.sequencer.keys };
  }
}
