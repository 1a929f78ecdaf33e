import { wire } from '@evenkeel/client/titanic';
import { parse, Problem } from '@evenkeel/service';
import { Body, Controller, Delete, Get, Headers, HttpCode, Param, Post, Query, Res } from '@nestjs/common';
import { ApiHeader, ApiOperation, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { Broker } from '../broker';
import { parseKey } from '../core/lane';
import { NO_BYTES, type State } from '../core/message';
import { Requests, wasCancelled, type Receipt } from '../requests';
import { instant, show } from './bytes';
import { gaugesOf } from './stats';

const serviceName = z.string().refine(wire.isServiceName, wire.SERVICE_RULE);
const requestId = z.string().refine((id) => wire.canonicalId(id) !== undefined, wire.ID_RULE);
const submitQuery = z.strictObject({
  id: requestId.optional().describe('Your own id. The same id again is not run again.'),
});

const SHOWN_STATES: Partial<Record<State, string>> = {
  leased: 'in-flight',
  dead: 'dead',
  replied: 'processed',
  done: 'processed',
};

@ApiTags('Requests')
@Controller()
export class RequestsController {
  constructor(
    private readonly broker: Broker,
    private readonly requests: Requests,
  ) {}

  @Post('services/:name/requests')
  @ApiOperation({ summary: 'Stores the body as a request to a service: 202 once it is on disk, or 200 for a repeat.' })
  @ApiHeader({ name: 'Idempotency-Key', required: false, description: 'The same as the id parameter.' })
  async submit(
    @Param('name', { schema: serviceName }) service: string,
    @Query({ schema: submitQuery }) query: z.output<typeof submitQuery>,
    @Headers('idempotency-key') key: string | undefined,
    @Body() body: Buffer | undefined,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<object> {
    const id = wire.canonicalId(query.id ?? parse(requestId.optional(), key) ?? wire.newId())!;
    const submission = { id, service, body: wire.pack([body ?? NO_BYTES]), keepsReply: true };
    const [receipt] = await new Promise<Receipt[]>((resolve) => this.requests.submit([submission], resolve));
    if (typeof receipt === 'object')
      throw new Problem(503, `The request was not stored: ${receipt.detail}.`, { 'retry-after': '1' });
    void reply.status(receipt === 'stored' ? 202 : 200).header('location', `/requests/${encodeURIComponent(id)}`);
    return { id, repeat: receipt === 'repeat' };
  }

  @Get('requests/:id')
  @ApiOperation({ summary: "A request's state, attempts and reply. For a DigitalPy id, those of its latest step." })
  async read(@Param('id', { schema: requestId }) id: string): Promise<object> {
    const row = (await this.requests.read(wire.canonicalId(id)!)) ?? (await this.requests.readWork(id));
    if (!row) throw new Problem(404, 'There is no such request, or its retention is over.');

    // A short lease is never stored. An end, though, is shown only once it is.
    const resident = this.broker.backlog.resident.get(row.seq);
    const { state, failures, deliveries } = resident?.lease && row.state !== 'replied' ? resident : row;
    const stage = resident?.lease?.isSent === false ? undefined : SHOWN_STATES[state];
    const shown = wasCancelled(row) ? 'cancelled' : (stage ?? 'pending');
    const frames = state === 'replied' ? wire.unpack(row.body) : undefined;
    const reply = frames && show(Buffer.concat(frames));
    return {
      id: row.id,
      service: parseKey(row.lane).name,
      state: shown,
      attempts: Math.min(deliveries, failures + Number(shown === 'in-flight' || shown === 'processed')),
      createdAt: instant(row.createdAt),
      reason: row.reason,
      reply: reply?.text ?? null,
      encoding: reply?.encoding,
      frameSizes: frames && frames.length !== 1 ? frames.map(({ length }) => length) : undefined,
    };
  }

  @Delete('requests/:id')
  @HttpCode(204)
  @ApiOperation({ summary: 'Drops a reply, or cancels a request that has none yet.' })
  async close(@Param('id', { schema: requestId }) id: string): Promise<void> {
    await this.requests.close(wire.canonicalId(id)!);
  }

  @Get('services')
  @ApiOperation({ summary: 'Each service, DigitalPy flow and durable topic, with its workers and backlog.' })
  services(): object[] {
    return [...this.broker.lanes.byKey.values()]
      .filter(({ kind }) => kind === 'service' || kind === 'flow' || kind === 'topic')
      .sort((a, b) => (a.key < b.key ? -1 : 1))
      .map((lane) => {
        const { name, kind, pool, health } = lane;
        const workers = kind === 'topic' ? null : pool.peers;
        return {
          name,
          kind,
          state: workers === 0 ? 'no workers' : health.isProbing ? 'probing' : 'ok',
          workers,
          ...gaugesOf([lane]),
        };
      });
  }
}
