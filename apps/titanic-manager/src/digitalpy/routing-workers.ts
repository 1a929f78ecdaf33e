import type { Log } from '@evenkeel/logging';
import { LRUCache } from 'lru-cache';
import type { Push } from 'zeromq';
import type { Broker } from '../broker';
import { nowMs } from '../clock';
import type { Message } from '../core/message';
import { Worker, type Lease } from '../core/worker';
import { Rotation, type Ticket } from './rotation';

/** All the RoutingWorkers behind the PUSH socket, as one worker. */
export class RoutingWorkers extends Worker {
  private readonly rotation = new Rotation();
  /** Of each message's latest delivery. */
  private readonly tickets = new Map<Lease, Ticket>();
  private readonly timeouts = new LRUCache<number, Ticket>({ max: 10_000 });
  private connections = 0;
  private workers = 0;

  constructor(
    private readonly socket: Push,
    private readonly broker: Broker,
    private readonly prefetch: number,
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
    this.broker.record(lease, () => this.push(lease));
  }

  /** Call it before the message is completed. Returns the ticket of its last delivery, if that is known. */
  answered({ lease, seq }: Message): Ticket | undefined {
    const ticket = (lease && this.takeTicket(lease)) ?? this.timeouts.get(seq);
    if (ticket) this.rotation.answered(ticket);
    this.isOverdue = false;
    return ticket;
  }

  /** A second answer has come to a message that silent workers were sent a copy of. */
  revive({ skipped, turn }: Ticket): void {
    for (const seat of skipped) this.rotation.answered({ seat, turn });
  }

  override timedOut(lease: Lease): string | undefined {
    const ticket = this.takeTicket(lease);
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

  private takeTicket(lease: Lease): Ticket | undefined {
    const ticket = this.tickets.get(lease);
    this.tickets.delete(lease);
    return ticket;
  }

  private push(lease: Lease): void {
    const { broker } = this;
    const { message } = lease;
    if (!this.socket.writable) return broker.dispatcher.undeliverable(lease, nowMs());

    const ticket = this.rotation.next(message.seq);
    // A send that fails all the same is a delivery that times out.
    for (let copies = ticket.skipped.length; copies >= 0; copies--)
      this.socket.send(message.body).catch(() => undefined);
    lease.isSent = true;
    // The time that the store took is not the worker's.
    broker.dispatcher.extend(lease, nowMs());
    broker.delivering(message);
    if (message.id !== null) return void this.tickets.set(lease, ticket);
    broker.complete(message);
    broker.write({ change: message });
  }

  private resize(workers: number): void {
    if (workers === this.workers || this.socket.closed) return;
    const { dispatcher } = this.broker;
    this.log.info(workers > this.workers ? 'worker connected' : 'worker disconnected', { socket: 'dispatch', workers });
    if (this.workers === 0) dispatcher.join(this);
    this.workers = workers;
    this.capacity = workers * this.prefetch;
    this.rotation.resize(workers);
    dispatcher.wake(this.pool);
    if (workers > 0) return;
    this.tickets.clear();
    dispatcher.leave(this, true, nowMs());
  }
}
