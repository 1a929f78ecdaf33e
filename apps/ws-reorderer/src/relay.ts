import { oncePerTurn } from '@evenkeel/batch';
import type { Log } from '@evenkeel/logging';
import type { Lifecycle } from '@evenkeel/service';
import type { OnApplicationBootstrap, OnModuleDestroy } from '@nestjs/common';
import { setTimeout as sleep } from 'node:timers/promises';
import { Collector } from './collector';
import { Outbox, type Target } from './delivery/outbox';
import { Subscribers } from './delivery/subscribers';
import { Reader } from './reading/reader';
import type { Cursor } from './records/cursor';
import { Events } from './records/events';
import type { SetAside } from './records/set-aside';
import type { Arrival, Epoch, Outlet } from './sequencing/message';
import { plus, type Sequence } from './sequencing/sequence';
import { Sequencer } from './sequencing/sequencer';
import type { Settings } from './settings';
import { Clock } from './sources/clock';
import { Source, type Intake } from './sources/source';
import { Tally } from './tally';

const TICK_MS = 20;
/** Of the 8 s for stopping. The rest is for setting aside what the target has not taken by then. */
const DRAIN_MS = 3000;
const HANDOVER_MS = 1500;
/** Of a frame that is too large: enough to tell which it was. */
const EXCERPT_BYTES = 1024;

/** Carries messages from the sources, through the sequencer, to the target and the subscribers, within the buffer. */
export class Relay implements Intake, OnApplicationBootstrap, OnModuleDestroy {
  readonly clock = new Clock();
  /**
   * Times the waits for missing messages. A feed with a cursor sends them again after a break, so there it is a clock
   * of its own, which moves only when a source is heard.
   */
  readonly waitClock: Clock;
  readonly tally = new Tally();
  readonly events: Events;
  readonly sources: Source[];
  readonly sequencer: Sequencer;
  readonly outbox: Outbox;
  readonly subscribers: Subscribers;
  target: Target | undefined;

  private readonly reader: Reader;
  private readonly collector = new Collector();
  private readonly flushSoon = oncePerTurn(() => this.flush());
  private ticker: NodeJS.Timeout | undefined;
  private lastArrival: Arrival | undefined;
  private countWrittenMs: number | undefined;
  /** Whether it stops because of a gap that may not be skipped. */
  private isStuck = false;

  constructor(
    private readonly settings: Settings,
    readonly setAside: SetAside,
    readonly cursor: Cursor | undefined,
    private readonly lifecycle: Lifecycle,
    private readonly log: Log,
  ) {
    const { start, previous, sparse } = settings;
    const order = sparse ? 'sparse' : previous ? 'linked' : 'counted';
    const position = cursor?.stored ?? (start === 'auto' ? undefined : plus(start, -1));
    this.waitClock = cursor ? new Clock() : this.clock;
    this.events = new Events(log);
    this.reader = new Reader(settings);
    this.sequencer = new Sequencer({ ...settings, order }, this.outlet(), position);
    this.outbox = new Outbox(settings.count ?? Infinity, this.tally, setAside, this.flushSoon);
    this.subscribers = new Subscribers(this.outbox.backlog, settings, log);
    this.sources = settings.source.map((url, index) => new Source(url, index, settings, this, log));
  }

  get bufferedBytes(): number {
    return this.sequencer.feed.heldBytes + this.outbox.pendingBytes;
  }

  onApplicationBootstrap(): void {
    this.target?.start();
    for (const { link } of this.sources) link.connect();
    this.ticker = setInterval(() => this.tick(), TICK_MS);
  }

  position(): Sequence | undefined {
    return this.sequencer.position;
  }

  progress(): number {
    return this.outbox.admitted + this.sequencer.feed.heldCount;
  }

  reconnecting(url: string, cause: string): void {
    this.events.reconnect({ peer: 'source', url, cause });
  }

  receive(data: Buffer, binary: boolean, arrival: Arrival): void {
    this.tally.countReceived(arrival.receivedMs);
    this.flushSoon();
    // One turn can read megabytes, so the limit is checked at each chunk too.
    if (arrival !== this.lastArrival && this.bufferedBytes > this.settings.maxBufferBytes) this.flush();
    this.lastArrival = arrival;
    if (this.log.debugging) this.log.debug('message received', { message: data.toString('utf8', 0, 200) });
    if (data.length > this.settings.maxMessageBytes) {
      return this.setAside.add({ data: data.subarray(0, EXCERPT_BYTES), binary }, 'too-large');
    }
    const message = this.reader.read(data, binary, arrival);
    if (typeof message === 'object') return this.sequencer.accept(message);

    const handling = message === 'unsequenced' ? this.settings.unsequenced : 'set-aside';
    if (handling === 'forward') this.outbox.add({ data, binary, arrival });
    else if (handling === 'ignore') this.tally.ignored++;
    else this.setAside.add({ data, binary }, message);
  }

  async onModuleDestroy(): Promise<void> {
    if (!this.ticker) return this.target?.close();
    const { outbox, target, tally } = this;
    const deadlineMs = performance.now() + DRAIN_MS;
    const waitFor = async (isDone: () => boolean): Promise<void> => {
      for (this.flush(); !isDone() && performance.now() < deadlineMs; this.flush()) await sleep(TICK_MS);
    };

    clearInterval(this.ticker);
    await Promise.all(this.sources.map(({ link }) => link.close()));
    // The next run fills the gaps of a feed that resumes at a cursor, where skipping them would lose messages for good.
    if (this.isStuck || (this.cursor && !outbox.isFull)) this.sequencer.abandon();
    // Skipping a gap at once would close it to the other instance, which is still reading and about to fill it.
    if (target?.isShared && this.sequencer.feed.heldCount > 0) await sleep(HANDOVER_MS);
    this.sequencer.shrinkTo(0, true);
    await waitFor(() => outbox.isDrained || target?.whyAway !== undefined);
    await target?.close();
    while (!outbox.isDrained) {
      outbox.withdraw('undelivered');
      if (this.setAside.isBehind) await this.setAside.drain();
    }
    await waitFor(() => this.subscribers.finish());

    const { forwarded, received, duplicates, ignored, totalMs, delayMs } = tally;
    const rest = { received, duplicates, setAside: this.setAside.count, ignored, gaps: this.events.gaps };
    this.log.info('summary', { count: forwarded, totalMs, delayMs, ...rest });
    await this.cursor?.close(this.safePosition);
    await this.setAside.drain();
  }

  /** Where a new run can resume and miss nothing. */
  private get safePosition(): Sequence | undefined {
    return this.outbox.confirmedPosition ?? this.sequencer.origin;
  }

  private outlet(): Outlet {
    return {
      forward: (message, epoch, after) => this.outbox.add(message, epoch, after, message.sequence),
      duplicate: () => void this.tally.duplicates++,
      setAside: (message, reason) => this.setAside.add(message, reason),
      gap: (epoch, from, to) => this.gap(epoch, from, to),
      restart: ({ key, number }) => {
        const marker = this.events.restart(key, number);
        if (this.settings.onGap === 'notify') this.outbox.addMarker(marker, {});
      },
    };
  }

  private gap(epoch: Epoch, from: Sequence, to: Sequence): void {
    // Past --count the stream has ended, and what is missing there was never wanted.
    if (this.outbox.isFull) return;
    const { onGap } = this.settings;
    const marker = this.events.gap(epoch.key, from, to);
    if (onGap === 'notify') this.outbox.addMarker(marker, { epoch, after: plus(from, -1), sequence: to });
    if (onGap === 'reconnect') for (const { link } of this.sources) link.drop('a gap, with --on-gap reconnect');
  }

  private tick(): void {
    const nowMs = this.clock.read();
    this.sequencer.tick(this.waitClock.lastMs);
    for (const source of this.sources) {
      source.tick(nowMs);
      if (this.cursor && this.sequencer.feed.heldCount > 0) source.probe(nowMs);
    }
    this.cursor?.offer(this.safePosition);
    this.flush();
  }

  private flush(): void {
    const { outbox, target } = this;
    if (target) target.flush();
    else outbox.confirm(outbox.backlog.end);
    outbox.backlog.trim(Math.min(outbox.confirmed, this.subscribers.flush()), this.settings.replayBufferBytes);
    if (this.lifecycle.stopping) return;

    this.keepWithinBuffer();
    if (!outbox.isFull || outbox.queued > 0) return;
    this.countWrittenMs ??= performance.now();
    if (outbox.isDrained || performance.now() - this.countWrittenMs > DRAIN_MS) this.lifecycle.stop();
  }

  private keepWithinBuffer(): void {
    const { maxBufferBytes, gapTimeoutMs } = this.settings;
    const isBlocked = this.sequencer.feed.heldBytes > maxBufferBytes;
    if (isBlocked && !this.sequencer.shrinkTo(0.75 * maxBufferBytes, gapTimeoutMs < Infinity)) {
      this.log.error('stopping: --max-buffer is full behind a gap, and --gap-timeout is never');
      this.isStuck = true;
      return this.lifecycle.stop(1);
    }

    this.collector.watch(this.sequencer.feed.heldBytes);

    // Only what the target or the disk can take away is worth waiting for.
    const limitBytes = (this.clock.stopped ? 0.9 : 1) * maxBufferBytes;
    const isBehind = this.bufferedBytes > limitBytes && !this.outbox.isDrained;
    const pause = isBehind || this.setAside.isBehind || this.outbox.isFull;
    if (pause === this.clock.stopped) return;
    if (isBehind) this.log.warn('reading paused until the target catches up');
    this.clock.stopped = pause;
    for (const { link } of this.sources) link.webSocket?.[pause ? 'pause' : 'resume']();
  }
}
