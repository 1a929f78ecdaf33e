import { Log, messageOf } from '@evenkeel/logging';
import { SETTINGS } from '@evenkeel/service';
import {
  Inject,
  Injectable,
  type OnApplicationShutdown,
  type OnModuleDestroy,
  type OnModuleInit,
} from '@nestjs/common';
import { Broker } from './broker';
import { nowMs, sharedTime } from './clock';
import { DigitalPyFace } from './digitalpy/digitalpy-face';
import { MajordomoFace } from './majordomo/majordomo-face';
import { Monitor } from './monitor/monitor';
import { Upkeep } from './monitor/upkeep';
import { Requests } from './requests';
import { tickMsOf, type Settings } from './settings';
import { Curve } from './sockets/curve';
import { sourceOf } from './store/source';

const SHARE_MS = 1000;

/** Starts and stops the faces and the monitor around the broker. */
@Injectable()
export class Manager implements OnModuleInit, OnModuleDestroy, OnApplicationShutdown {
  readonly monitor: Monitor;
  /** On a shared store, only one manager has it at a time. */
  digitalPy: DigitalPyFace | undefined;
  /** Why a shared store could not be reached when it was last asked. */
  storeAway: string | undefined;

  private readonly curve: Curve | undefined;
  private readonly majordomo: MajordomoFace;
  private readonly upkeep: Upkeep;
  private readonly tickedAt = sharedTime();
  private readonly timers: NodeJS.Timeout[] = [];
  private leading = Promise.resolve();

  constructor(
    private readonly broker: Broker,
    requests: Requests,
    @Inject(SETTINGS) private readonly settings: Settings,
    private readonly log: Log,
  ) {
    const { curveSecretKey, curveAllow, logLevel } = settings;
    const tickMs = tickMsOf(settings);
    this.curve = curveSecretKey ? new Curve(curveSecretKey, curveAllow, log) : undefined;
    this.majordomo = new MajordomoFace(broker, requests, settings, this.curve?.options, log);
    this.upkeep = new Upkeep(broker, tickMs, log);
    this.monitor = new Monitor(
      new URL('monitor.thread.js', import.meta.url),
      {
        source: sourceOf(settings),
        tickMs,
        logLevel,
        mainTickedAt: this.tickedAt,
        storeBusySince: broker.journal.stopwatch.busySince,
      },
      (findings) => this.upkeep.act(findings),
      log,
    );
  }

  async onModuleInit(): Promise<void> {
    await this.broker.open();
    await this.curve?.open();
    this.log.info('serving Majordomo', { broker: await this.majordomo.open() });
    await this.lead();
    this.timers.push(setInterval(() => this.tick(), tickMsOf(this.settings)));
    if (this.broker.store.isShared) this.timers.push(setInterval(() => this.share(), SHARE_MS));
    this.tickedAt[0] = nowMs();
    this.monitor.start();
  }

  async onModuleDestroy(): Promise<void> {
    this.timers.forEach(clearInterval);
    this.tickedAt[0] = 0;
    this.broker.stopDispatching();
    await this.leading.catch(() => undefined);
    await Promise.all([this.monitor.stop(), this.majordomo.close(), this.digitalPy?.close()]);
    this.curve?.close();
  }

  async onApplicationShutdown(): Promise<void> {
    await this.broker.journal.close();
    await this.broker.store.close();
  }

  private tick(): void {
    const now = (this.tickedAt[0] = nowMs());
    this.majordomo.tick(now);
    this.upkeep.tick(now);
    if (this.broker.store.isShared) this.upkeep.once('poll', () => this.majordomo.watchers.poll());
  }

  private share(): void {
    this.upkeep.share();
    this.upkeep.once('lead', () => (this.leading = this.lead()));
  }

  /** Opens or closes the DigitalPy face, as the store says. */
  private async lead(): Promise<void> {
    const { broker, settings, log } = this;
    const answer = await broker.journal.stopwatch.time(() => broker.store.lead()).catch(messageOf);
    const leads = answer === true;
    this.storeAway = typeof answer === 'string' ? answer : undefined;
    if (leads === (this.digitalPy !== undefined)) return;
    if (!leads) {
      log.warn('no longer serving DigitalPy');
      await this.digitalPy!.close();
      this.digitalPy = undefined;
      return;
    }
    const face = new DigitalPyFace(broker, settings, settings.plainDigitalpy ? undefined : this.curve?.options, log);
    try {
      if (broker.store.isShared) await broker.journal.between(() => broker.store.recover(nowMs()));
      log.info('serving DigitalPy', await face.open());
      this.digitalPy = face;
    } catch (error) {
      await face.close();
      throw error;
    }
  }
}
