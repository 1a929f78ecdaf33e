import { Log } from '@evenkeel/logging';
import { SETTINGS } from '@evenkeel/service';
import { Inject, Injectable } from '@nestjs/common';
import { failureOf, type Setback } from '../policy/failure';
import type { Settings } from '../settings';
import type { Message } from '../store/record';
import type { Failure } from '../store/store';

/** Decides what follows a setback, logs it, and counts how this instance's deliveries ended. */
@Injectable()
export class Tally {
  delivered = 0;
  retried = 0;
  deadLettered = 0;
  expired = 0;

  constructor(
    @Inject(SETTINGS) private readonly settings: Settings,
    private readonly log: Log,
  ) {}

  judge(
    setback: Setback,
    message: Pick<Message, 'attempts' | 'holds'>,
    about: { queue?: string; id?: string },
  ): Failure {
    const failure = failureOf(setback, message, this.settings, Math.random);
    const { then, status, reason, attempts, delayMs } = failure;
    const fields = { ...about, status, reason, attempts, retryInMs: then === 'retry' ? delayMs : undefined };
    if (then === 'dead-letter') this.log.error('message became a dead letter', fields);
    else if (then === 'pause') this.log.error('queue paused, since its message is out of attempts', fields);
    else if (setback.kind === 'misconfigured') this.log.error('queue held: check the webhook URL and token', fields);
    else if (setback.kind === 'throttled') this.log.info('queue held, as the receiver asked', fields);
    else this.log.warn('delivery failed', fields);
    return failure;
  }

  /** Of a settlement that the store has taken. */
  count(acknowledged: number, failure: Failure | undefined): void {
    this.delivered += acknowledged;
    if (failure?.then === 'retry') this.retried++;
    if (failure?.then === 'dead-letter') this.deadLettered++;
  }
}
