import type { Log } from '@evenkeel/logging';
import Denque from 'denque';
import { LRUCache } from 'lru-cache';
import type { Push } from 'zeromq';
import type { Broker } from '../broker';
import { nowMs } from '../clock';
import type { Message } from '../core/message';
import { SeqMap } from '../core/seq-map';
import { Worker, type Lease } from '../core/worker';
import { Rotation, type Ticket } from './rotation';

const MAX_AHEAD = 256;

/** All the RoutingWorkers behind the PUSH socket, as one worker. */
export class RoutingWorkers extends Worker {
  private readonly rotation = new Rotation();
  /** Of the deliveries that are out. */
  private tickets = new SeqMap<Ticket>();
  /** Oldest first. Each leaves once it is stored and an answer has made room. Some may have ended meanwhile. */
  private readonly next = new Denque<{ lease: Lease; isStored: boolean }>();
  private answers = 0;
  private readonly timeouts = new LRUCache<number, Ticket>({ max: 10_000 });
  private connections = 0;
  private workers = 0;

  constructor(
    private readonly socket: Push,
    private readonly broker: Broker,
    private prefetch: number,
    /** Whether any of them is a stock worker, which an exception stops for good. */
    private readonly areFragile: () => boolean,
    private readonly log: Log,
  ) {
    super(broker.lanes.pools.flow);
    socket.events.on('accept', () => this.connections++);
    socket.events.on('handshake', () => this.resize(this.workers + 1));
    // A bare TCP probe is accepted and disconnects, with no handshake between.
    socket.events.on('disconnect', () => this.resize(Math.min(this.workers, --this.connections)));
  }

  override get peers(): number {
    return this.workers;
  }

  /** The lease is stored first, so that after a crash we still know how many results may come. */
  deliver(lease: Lease): void {
    const waiting = { lease, isStored: false };
    this.next.push(waiting);
    this.broker.record(lease, () => {
      waiting.isStored = true;
      this.fill();
    });
  }

  /**
   * Call it every few milliseconds. So that quick workers need not wait for the disk, leases are stored ahead of the
   * prefetch, but only as many as should leave before the next call.
   */
  pace(): void {
    const ahead = Math.min(MAX_AHEAD, this.answers >> 1);
    this.answers = 0;
    this.setCapacity(ahead);
    this.fill();
    while (this.next.length > Math.max(0, this.window - this.tickets.size) + ahead) {
      const { lease } = this.next.pop()!;
      if (lease.message.lease === lease) this.broker.dispatcher.withdraw(lease);
    }
  }

  /** Sends what there is room for. */
  fill(): void {
    while (this.tickets.size < this.window && this.next.length > 0) {
      const { lease, isStored } = this.next.peekFront()!;
      const isLive = lease.message.lease === lease;
      if (isLive && !isStored) return;
      this.next.shift();
      if (isLive) this.push(lease);
    }
  }

  /** Nothing more leaves. What is out can still be answered. */
  stop(): void {
    this.prefetch = 0;
    this.setCapacity(0);
  }

  /** Call it before the message is completed. Returns the ticket of its last delivery, if that is known. */
  answered({ seq }: Message): Ticket | undefined {
    const ticket = this.tickets.take(seq) ?? this.timeouts.get(seq);
    if (ticket) this.rotation.answered(ticket);
    this.isOverdue = false;
    this.answers++;
    return ticket;
  }

  /** An answer with its id was put down to an earlier step, so its timeout is no sign of a silent worker. */
  passedOver({ seq }: Message): void {
    const ticket = this.tickets.get(seq);
    if (ticket) ticket.mayBeAnswered = true;
  }

  /** A second answer has come to a message that silent workers were sent a copy of. */
  revive({ skipped, turn }: Ticket): void {
    for (const seat of skipped) this.rotation.answered({ seat, turn });
  }

  override timedOut(lease: Lease): string | undefined {
    const ticket = this.tickets.take(lease.message.seq);
    if (!ticket) return undefined;
    this.timeouts.set(ticket.seq, ticket);
    const mayHaveStoppedWorker = this.rotation.timedOut(ticket);
    return mayHaveStoppedWorker && this.areFragile()
      ? 'a stock worker fell silent on it, and a retry could stop another'
      : undefined;
  }

  close(): void {
    this.socket.close();
    this.broker.dispatcher.leave(this, false, nowMs());
  }

  /** How many deliveries may be out. */
  private get window(): number {
    return this.workers * this.prefetch;
  }

  private setCapacity(ahead: number): void {
    const capacity = this.window > 0 ? this.window + ahead : 0;
    if (capacity > this.capacity) this.broker.dispatcher.wake(this.pool);
    this.capacity = capacity;
  }

  private push(lease: Lease): void {
    const { broker } = this;
    const { message } = lease;
    if (!this.socket.writable) return broker.dispatcher.undeliverable(lease, nowMs());

    const ticket = this.rotation.next(message.seq);
    // A send that fails all the same is a delivery that times out.
    for (let copies = ticket.skipped.length; copies >= 0; copies--)
      this.socket.send(message.body).catch(() => undefined);
    broker.dispatcher.sent(lease, nowMs());
    broker.delivering(message);
    if (message.id === null) broker.complete(message);
    else this.tickets.set(message.seq, ticket);
  }

  private resize(workers: number): void {
    if (workers === this.workers || this.socket.closed) return;
    const { dispatcher } = this.broker;
    this.log.info(workers > this.workers ? 'worker connected' : 'worker disconnected', { socket: 'dispatch', workers });
    if (this.workers === 0) dispatcher.join(this);
    this.workers = workers;
    this.setCapacity(0);
    this.rotation.resize(workers);
    if (workers > 0) return;
    this.tickets = new SeqMap();
    dispatcher.leave(this, true, nowMs());
  }
}
