import { Log } from '@evenkeel/logging';
import { SETTINGS } from '@evenkeel/service';
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { Server } from 'node:http';
import { rulesOf, usesLane, type Rules } from '../policy/rules';
import type { Settings } from '../settings';
import { Shards } from '../store/shards';
import { Dispatcher } from './dispatcher';
import { Polls } from './polls';
import { openStdout, Printer } from './printer';
import { Tally } from './tally';

const STOP_GRACE_MS = 5000;
const STOP_FLUSH_MS = 1500;

/** A dispatcher for each shard, with the couriers that the rules call for. */
@Injectable()
export class Delivery implements OnApplicationBootstrap, OnModuleDestroy {
  readonly polls = new Polls();
  readonly rules: Rules;
  readonly dispatchers: Dispatcher[];

  constructor(
    @Inject(SETTINGS) private readonly settings: Settings,
    shards: Shards,
    private readonly http: HttpAdapterHost,
    private readonly tally: Tally,
    private readonly log: Log,
  ) {
    this.rules = rulesOf(settings);
    this.dispatchers = shards.stores.map(
      (store) => new Dispatcher(store, this.rules, settings.ackTimeoutMs, this.polls, tally, log),
    );
    this.polls.sources.push(...this.dispatchers);
  }

  async onApplicationBootstrap(): Promise<void> {
    const { settings, dispatchers } = this;
    if (usesLane(this.rules, 'print')) {
      const write = openStdout();
      for (const it of dispatchers) it.couriers.push(new Printer(settings.print, write, () => it.wake(), this.log));
    }
    if (usesLane(this.rules, 'webhook')) {
      const { WebhookSender } = await import('./webhook-sender');
      for (const it of dispatchers) it.couriers.push(new WebhookSender(settings, this.tally));
    }
    // A start that fails on its port must not have delivered anything.
    (this.http.httpAdapter.getHttpServer() as Server).once('listening', () => dispatchers.forEach((it) => it.start()));
  }

  async onModuleDestroy(): Promise<void> {
    this.polls.endAll();
    await Promise.all(this.dispatchers.map((it) => it.stop(STOP_GRACE_MS, STOP_FLUSH_MS)));
  }
}
