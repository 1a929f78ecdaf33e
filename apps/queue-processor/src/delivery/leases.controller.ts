import { duration } from '@evenkeel/config';
import { Lifecycle, Problem, SETTINGS } from '@evenkeel/service';
import { Body, Controller, HttpCode, Inject, Post, Res } from '@nestjs/common';
import { ApiOperation, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import type { Setback } from '../policy/failure';
import { MAX_BATCH, queueName } from '../policy/limits';
import { ruleOf, usesLane } from '../policy/rules';
import type { Settings } from '../settings';
import { toJson, type MessageJson } from '../store/record';
import { STALE, type Settlement } from '../store/store';
import { unavailable } from '../store/unavailable';
import { Delivery } from './delivery';
import { Tally } from './tally';

const MAX_POLLS = 1000;
const MAX_WAIT_MS = 60_000;
const MAX_RUN = 1000;

const poll = z
  .strictObject({
    queues: z.array(queueName).min(1).max(100).optional().describe('Only these queues.'),
    max: z.int().min(1).max(MAX_BATCH).default(1).describe('The most leases.'),
    run: z.int().min(1).max(MAX_RUN).default(1).describe('The most messages in a lease, to be handled in order.'),
    wait: duration
      .refine((waitMs) => waitMs <= MAX_WAIT_MS, 'expected at most 60s')
      .prefault('20s')
      .describe('How long to wait for a message.'),
  })
  .prefault({});

/** A token carries what any instance needs to settle it: the shard, and the attempts made at its message. */
const TOKEN = /^(\d{1,2})\.(\d{1,4}|[0-5]\d{4})\.([\w.-]{1,64})$/;

const report = z.strictObject({
  token: z.string().regex(TOKEN, 'expected the token of a lease'),
  outcome: z.enum(['ack', 'fail', 'extend']),
  done: z.int().min(0).max(MAX_RUN).optional().describe('How many messages were handled: all on ack, none on fail.'),
  reason: z.string().optional(),
  retryAfter: duration.optional().describe('On fail: hold the queue this long, at the cost of no attempt.'),
  permanent: z.boolean().optional().describe('On fail: make a dead letter at once.'),
});
type Report = z.output<typeof report>;

interface LeaseJson {
  token: string;
  queue: string;
  expiresInMs: number;
  messages: MessageJson[];
}

function setbackOf({ reason = 'the worker failed', retryAfter, permanent }: Report): Setback {
  if (permanent) return { kind: 'rejected', reason };
  return { kind: retryAfter === undefined ? 'failed' : 'throttled', reason, retryAfterMs: retryAfter };
}

@ApiTags('Pull')
@Controller('leases')
export class LeasesController {
  constructor(
    @Inject(SETTINGS) private readonly settings: Settings,
    private readonly delivery: Delivery,
    private readonly tally: Tally,
    private readonly lifecycle: Lifecycle,
  ) {}

  @Post()
  @HttpCode(200)
  @ApiOperation({ summary: 'Waits for messages and leases them. Answers with an empty array when none came.' })
  async lease(
    @Body({ schema: poll }) { queues, max, run, wait }: z.output<typeof poll>,
    @Res({ passthrough: true }) { raw: response }: FastifyReply,
  ): Promise<LeaseJson[]> {
    const { polls, dispatchers } = this.delivery;
    this.requirePull(queues);
    if (polls.size >= MAX_POLLS)
      throw new Problem(429, `${MAX_POLLS} polls are waiting already.`, { 'retry-after': '1' });
    if (dispatchers.every((it) => it.failure)) unavailable(dispatchers[0]!.failure);

    const gone = new AbortController();
    if (response.destroyed || this.lifecycle.stopping) gone.abort();
    response.once('close', () => response.writableEnded || gone.abort());
    const want = { lane: 'pull' as const, queues: queues && [...new Set(queues)], leases: max, run };
    const { leases, source } = await polls.wait(want, wait, gone.signal);
    const shard = polls.sources.indexOf(source!);
    return leases.map(({ id, queue, messages }) => ({
      token: `${shard}.${messages[0]!.attempts}.${id}`,
      queue,
      expiresInMs: this.settings.ackTimeoutMs,
      messages: messages.map(toJson),
    }));
  }

  @Post('settle')
  @HttpCode(200)
  @ApiOperation({ summary: 'Acknowledges, fails or extends leases. Names the stale tokens; 409 when all are.' })
  async settle(@Body({ schema: z.array(report).max(MAX_BATCH) }) reports: Report[]): Promise<object> {
    const stale = new Set(reports);
    const settleOn = async (shard: number): Promise<void> => {
      const own = reports.filter(({ token }) => token.startsWith(`${shard}.`));
      if (own.length === 0) return;
      const results = await this.delivery.dispatchers[shard]!.settle(own.map((it) => this.settlementOf(it)));
      own.forEach((it, index) => results[index] !== STALE && stale.delete(it));
    };
    await Promise.all(this.delivery.dispatchers.map((_, shard) => settleOn(shard))).catch(unavailable);
    if (stale.size > 0 && stale.size === reports.length) {
      throw new Problem(409, 'The token is stale: its lease has expired, or was settled before.');
    }
    return { settled: reports.length - stale.size, stale: [...stale].map((it) => it.token) };
  }

  private requirePull(queues: string[] | undefined): void {
    const { rules } = this.delivery;
    const pushed = queues?.find((name) => ruleOf(rules, name).lane !== 'pull');
    if (pushed === undefined && usesLane(rules, 'pull')) return;
    const subject = pushed === undefined ? 'No queue is' : `The queue "${pushed}" is not`;
    throw new Problem(409, `${subject} kept for workers. Set --deliver pull, or "deliver: pull" in the config file.`);
  }

  private settlementOf(report: Report): Settlement {
    const [, , attempts, lease] = TOKEN.exec(report.token) as unknown as [string, string, string, string];
    if (report.outcome === 'extend') return { lease, done: 0, extend: true };
    if (report.outcome === 'ack') return { lease, done: report.done ?? MAX_RUN };
    const failure = this.tally.judge(setbackOf(report), { attempts: Number(attempts), holds: 0 }, {});
    return { lease, done: report.done ?? 0, failure };
  }
}
