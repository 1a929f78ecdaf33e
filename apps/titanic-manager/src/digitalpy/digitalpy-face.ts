import { wire } from '@evenkeel/client/titanic';
import type { Log } from '@evenkeel/logging';
import { setTimeout as sleep } from 'node:timers/promises';
import { Pull, Push, XPublisher } from 'zeromq';
import type { Broker } from '../broker';
import { nowMs } from '../clock';
import { MAX_LANES } from '../core/lane';
import { Message } from '../core/message';
import type { Settings } from '../settings';
import type { CurveOptions } from '../sockets/curve';
import { bind, BOUND, NEVER_BLOCKS, readAll, sizeOf } from '../sockets/sockets';
import { DurableTopics } from './durable-topics';
import { digestOf, FRAME_RULE, parseHeader } from './frame';
import { Publisher } from './publisher';
import { Results } from './results';
import { RoutingWorkers } from './routing-workers';
import { Subscribers } from './subscribers';

const SUBSCRIBERS_RETURN_MS = 1000;
const TICK_MS = 20;
const DRAIN_MS = 2000;
const MIN_SEND_QUEUE = 256;

/** Stands in for DigitalPy's Integration Manager, and between its Subject and its workers. */
export class DigitalPyFace {
  readonly subscribers: Subscribers;

  private readonly sockets: { intake: Pull; dispatch: Push; pull: Pull; pub: XPublisher };
  private readonly subject: Pull | undefined;
  private readonly workers: RoutingWorkers;
  private readonly results: Results;
  private readonly publisher: Publisher;
  private readonly topics: DurableTopics;
  private readonly timers: NodeJS.Timeout[] = [];
  private received = 0;
  private isClosing = false;

  constructor(
    private readonly broker: Broker,
    private readonly settings: Settings,
    curve: CurveOptions | undefined,
    log: Log,
  ) {
    const bound = { ...BOUND, ...curve };
    this.sockets = {
      intake: new Pull(bound),
      // Only a worker that has stopped reading reaches this mark, and PUSH then passes it by.
      dispatch: new Push({
        ...bound,
        ...NEVER_BLOCKS,
        sendHighWaterMark: Math.max(MIN_SEND_QUEUE, 2 * settings.prefetch),
      }),
      pull: new Pull(bound),
      pub: new XPublisher({ ...bound, ...NEVER_BLOCKS, noDrop: true, verbosity: 'allSubsUnsubs' }),
    };
    // It has no size limit, since a connecting socket that meets one never connects again.
    this.subject = settings.subject
      ? new Pull({ ...BOUND, maxMessageSize: -1, ipv6: settings.subject.includes('[') })
      : undefined;
    this.subscribers = new Subscribers(this.sockets.pub);
    this.workers = new RoutingWorkers(
      this.sockets.dispatch,
      broker,
      settings.prefetch,
      () => this.subscribers.includeStockWorkers,
      log,
    );
    this.results = new Results(broker, this.workers, settings.requireAck);
    this.publisher = new Publisher(this.subscribers, broker, settings, log);
    this.topics = new DurableTopics(this.subscribers, broker, settings.prefetch);
  }

  /** Returns the endpoints that it has bound. */
  async open(): Promise<Record<string, string>> {
    const { broker, settings, sockets, subject } = this;
    const { dispatcher } = broker;
    for (const { id, seq } of await broker.store.awaited()) dispatcher.gates.hold(id, seq);

    const endpoints: Record<string, string> = {};
    for (const flag of ['pub', 'pull', 'dispatch', 'intake'] as const)
      endpoints[flag] = await bind(sockets[flag], flag, settings[flag]);
    subject?.connect(settings.subject!);

    const isFull = (): boolean => !this.isClosing && (broker.isSaturated || broker.whyFull() !== undefined);
    void readAll(sockets.intake, (frames) => this.takeWork('intake', frames), isFull);
    if (subject) void readAll(subject, (frames) => this.takeWork('subject', frames), isFull);
    void readAll(
      sockets.pull,
      (frames) => this.takeResult(frames),
      () => this.isSaturated,
    );
    void readAll(sockets.pub, ([event]) => {
      this.subscribers.update(event!);
      dispatcher.wake(this.topics.pool);
    });

    this.timers.push(
      setTimeout(() => [this.publisher, this.topics].forEach((it) => dispatcher.join(it)), SUBSCRIBERS_RETURN_MS),
      setInterval(() => this.publisher.retry(), TICK_MS),
      setInterval(() => this.workers.pace(), TICK_MS),
    );
    return endpoints;
  }

  /** PUSH peers think that what has reached our sockets is safe, so that is read and stored first. */
  async close(): Promise<void> {
    const { intake, pull, pub } = this.sockets;
    const { dispatcher } = this.broker;
    this.isClosing = true;
    this.workers.stop();
    const deadline = performance.now() + DRAIN_MS;
    // Asking a socket whether it is `readable` would swallow the signal that its pending receive waits for.
    for (let quiet = 0; quiet < 3 && performance.now() < deadline;) {
      const before = this.received;
      await sleep(5);
      quiet = this.received > before || this.isSaturated ? 0 : quiet + 1;
    }
    for (const socket of [intake, pull, this.subject]) socket?.close();
    await Promise.race([this.results.drain(), sleep(DRAIN_MS, undefined, { ref: false })]);

    this.timers.forEach(clearTimeout);
    this.workers.close();
    for (const worker of [this.publisher, this.topics]) dispatcher.leave(worker, false, nowMs());
    for (const message of dispatcher.gates.releaseAll()) dispatcher.offer(message);
    pub.close();
  }

  private get isSaturated(): boolean {
    return this.broker.isSaturated || this.results.isSaturated;
  }

  private takeWork(socket: string, frames: Buffer[]): void {
    const { broker } = this;
    if (!this.admits(socket, frames)) return;
    const frame = frames.length === 1 ? frames[0]! : Buffer.concat(frames);
    const header = parseHeader(frame);
    const lane = header && frames.length === 1 ? broker.lanes.admit('flow', header.flow) : undefined;
    if (header && lane) {
      return broker.write({
        inserts: [new Message(lane, header.id, header.id === null ? null : digestOf(frame), frame, nowMs())],
      });
    }

    const message = new Message(broker.lanes.ofKey('malformed:'), null, null, frame, nowMs());
    message.state = 'dead';
    message.dueAt = message.createdAt;
    if (frames.length > 1) message.reason = `expected one frame, not ${frames.length}`;
    else message.reason = header ? `there are ${MAX_LANES} services and flows already` : FRAME_RULE;
    broker.malformed(socket, message.reason);
    broker.write({ inserts: [message] });
  }

  private takeResult(frames: Buffer[]): void {
    // The stock manager, too, publishes only the first frame.
    if (this.admits('pull', frames)) this.results.add(frames[0]!);
  }

  private admits(socket: string, frames: Buffer[]): boolean {
    this.received++;
    const isTooLarge = sizeOf(frames) > wire.MAX_MESSAGE_BYTES;
    if (isTooLarge) this.broker.malformed(socket, 'the message is over 16 MiB, and is dropped');
    return !isTooLarge;
  }
}
