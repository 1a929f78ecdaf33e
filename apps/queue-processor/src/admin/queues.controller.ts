import { integer } from '@evenkeel/config';
import { Log } from '@evenkeel/logging';
import { nextPageLink, pageQuery, SETTINGS } from '@evenkeel/service';
import { Body, Controller, Delete, Get, Inject, Param, Patch, Query, Res } from '@nestjs/common';
import { ApiOperation, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { MAX_CONCURRENCY, queueName } from '../policy/limits';
import { pace } from '../policy/pace';
import { rulesOf, type Rules } from '../policy/rules';
import type { Settings } from '../settings';
import { toJson } from '../store/record';
import { Shards } from '../store/shards';
import type { QueueView, Store } from '../store/store';
import { unavailable } from '../store/unavailable';
import { summaryOf, type QueueSummary } from './queue-summary';

const page = z.object(pageQuery);
const look = z.object({ limit: integer(0, 100).prefault('10').describe('How many waiting messages to show.') });
const change = z.strictObject(
  {
    pace: pace.nullish().describe('Such as 5/s or none. null goes back to the settings.'),
    concurrency: z.int().min(1).max(MAX_CONCURRENCY).nullish(),
    paused: z.boolean().optional().describe('false also ends a backoff.'),
  },
  { error: (issue) => (issue.code === 'invalid_type' ? 'expected JSON with pace, concurrency or paused' : undefined) },
);

const byBytes = (a: { name: string }, b: { name: string }): number => Buffer.from(a.name).compare(Buffer.from(b.name));

@ApiTags('Queues')
@Controller('queues')
export class QueuesController {
  private readonly rules: Rules;

  constructor(
    @Inject(SETTINGS) private readonly settings: Settings,
    private readonly shards: Shards,
    private readonly log: Log,
  ) {
    this.rules = rulesOf(settings);
  }

  @Get()
  @ApiOperation({ summary: 'The queues that have messages or settings, by name.' })
  async list(
    @Query({ schema: page }) { after = '', limit }: z.output<typeof page>,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<QueueSummary[]> {
    const pages = this.shards.stores.map(async (store) => this.summarize(store, await store.queues(after, limit + 1)));
    const queues = (await Promise.all(pages).catch(unavailable)).flat().sort(byBytes);
    if (queues.length > limit) reply.header('link', nextPageLink(reply.request.url, queues[limit - 1]!.name));
    return queues.slice(0, limit);
  }

  @Get(':name')
  @ApiOperation({ summary: 'A queue and its first waiting messages. One that nobody has used is empty.' })
  async show(
    @Param('name', { schema: queueName }) name: string,
    @Query({ schema: look }) { limit }: z.output<typeof look>,
  ): Promise<object> {
    const store = this.shards.of(name);
    const view = await store.queue(name, limit).catch(unavailable);
    const [summary] = await this.summarize(store, [view]).catch(unavailable);
    return { ...summary, messages: view.messages.map(toJson) };
  }

  @Patch(':name')
  @ApiOperation({ summary: "Changes a queue's pace or concurrency, or pauses or resumes it." })
  async configure(
    @Param('name', { schema: queueName }) name: string,
    @Body({ schema: change }) { pace: intervalMs, concurrency, paused }: z.output<typeof change>,
  ): Promise<object> {
    await this.shards.of(name).configure(name, { intervalMs, concurrency, paused }).catch(unavailable);
    this.log.info('queue changed', { queue: name, intervalMs, concurrency, paused });
    return this.show(name, { limit: 0 });
  }

  @Delete(':name/messages')
  @ApiOperation({ summary: "Deletes a queue's waiting messages. Those in flight are not tried again." })
  async purge(
    @Param('name', { schema: queueName }) name: string,
    // A filter that was ignored would delete more than the caller meant.
    @Query({ schema: z.strictObject({}) }) _noFilters: object, // eslint-disable-line @typescript-eslint/no-unused-vars
  ): Promise<object> {
    const deleted = await this.shards.of(name).purge(name).catch(unavailable);
    this.log.info('queue purged', { queue: name, deleted });
    return { deleted };
  }

  private async summarize(store: Store, views: QueueView[]): Promise<QueueSummary[]> {
    const { backlog, deadLetters } = await store.totals();
    return views.map((view) => summaryOf(view, this.rules, this.settings.pace, backlog - deadLetters));
  }
}
