import { Problem, SETTINGS } from '@evenkeel/service';
import { Body, Controller, Inject, Param, Post, Req, Res } from '@nestjs/common';
import { ApiBody, ApiHeader, ApiOperation, ApiTags } from '@nestjs/swagger';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { MAX_BATCH, queueName, shortText } from '../policy/limits';
import type { Settings } from '../settings';
import { PLAIN_TEXT, type NewMessage } from '../store/record';
import { idempotencyKeyOf } from './idempotency-key';
import { Intake, newMessage, type Receipt } from './intake';
import { jsonMessagesOf } from './json-messages';

const BYTES = 'application/octet-stream';
const CONTENT_TYPE = /^[\x20-\x7e]{1,255}$/;
const BASE64 = z.base64();

const item = z.strictObject({
  queue: shortText.nullish().describe('Without it, --default-queue.'),
  message: z
    .unknown()
    .nonoptional('expected a message')
    .describe('Text, or any other JSON value to be stored as JSON.'),
  idempotencyKey: shortText.nullish(),
  contentType: z.string().regex(CONTENT_TYPE, 'expected up to 255 ASCII characters').optional(),
  encoding: z.literal('base64').optional().describe('The message is bytes.'),
});
type Item = z.output<typeof item>;

const batch = z.array(item, 'expected a JSON array of {queue, message}');

const statusOf = (receipts: Receipt[]): number => (receipts.every((it) => it.duplicate) ? 200 : 201);

@ApiTags('Messages')
@Controller()
export class MessagesController {
  constructor(
    @Inject(SETTINGS) private readonly settings: Settings,
    private readonly intake: Intake,
  ) {}

  @Post('queues/:name/messages')
  @ApiOperation({ summary: 'Stores the body as it is, with its content type.' })
  @ApiHeader({ name: 'Idempotency-Key', required: false, description: 'A repeated key stores nothing.' })
  @ApiBody({ required: false, schema: { type: 'string', format: 'binary' } })
  async sendOne(
    @Param('name', { schema: queueName }) queue: string,
    @Req() { headers, body }: FastifyRequest<{ Body: Buffer | undefined }>,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<Receipt> {
    const contentType = headers['content-type'] || BYTES;
    if (!CONTENT_TYPE.test(contentType)) throw new Problem(400, 'Content-Type: expected up to 255 ASCII characters');
    if (!/^(identity)?$/i.test(headers['content-encoding'] ?? '')) {
      throw new Problem(415, 'Content-Encoding is not stored, so the receiver could not read this. Send it unencoded.');
    }
    const receipts = await this.intake.accept([newMessage(queue, body ?? '', contentType, idempotencyKeyOf(headers))]);
    reply.status(statusOf(receipts));
    return receipts[0]!;
  }

  @Post('messages')
  @ApiOperation({ summary: 'Stores up to 1,000 messages in order, all or none. Answers with an id for each.' })
  async sendBatch(
    @Body({ schema: batch }) items: Item[],
    @Req() { body }: FastifyRequest<{ Body: Buffer }>,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<Receipt[]> {
    if (items.length > MAX_BATCH) throw new Problem(413, `A batch of ${items.length} is over the limit of 1,000.`);
    const asJson = items.some(({ message }) => typeof message !== 'string') ? jsonMessagesOf(body, items.length) : [];
    const receipts = await this.intake.accept(items.map((it, index) => this.messageOf(it, index, asJson[index])));
    reply.status(statusOf(receipts));
    return receipts;
  }

  private messageOf(
    { queue, message, idempotencyKey, contentType, encoding }: Item,
    index: number,
    json = '',
  ): NewMessage {
    const stored = (body: Buffer | string, usualType: string): NewMessage =>
      newMessage(queue || this.settings.defaultQueue, body, contentType ?? usualType, idempotencyKey ?? undefined);
    if (encoding) {
      if (!BASE64.safeParse(message).success) throw new Problem(400, `${index}.message: expected base64`);
      return stored(Buffer.from(message as string, 'base64'), BYTES);
    }
    if (typeof message !== 'string') return stored(json, 'application/json');
    if (!message.isWellFormed()) throw new Problem(400, `${index}.message: expected well-formed Unicode`);
    return stored(message, PLAIN_TEXT);
  }
}
