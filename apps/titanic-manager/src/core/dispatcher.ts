import { afterFailure, backoffMs } from '@evenkeel/retry';
import { LRUCache } from 'lru-cache';
import { Gates } from './gates';
import type { Lane } from './lane';
import type { Finished, Message, SetAside } from './message';
import type { Lease, Pool, Worker } from './worker';

const CRASHES_OF_A_SUSPECT = 2;

export interface Effects {
  /** There may be something to dispatch: call `dispatch` soon. */
  wake(): void;
  /** The dispatcher has changed the message's state, and the store should follow. */
  changed(message: Message): void;
  probingChanged(lane: Lane): void;
}

/** What a failed message leaves behind while it backs off in the store. */
interface History {
  failedOn: Worker;
  crashes: number;
  /** Later messages were answered while it was not, so its timeouts say nothing about the workers. */
  isSingledOut: boolean;
}

/** Decides which message goes to which worker, and what a failure costs it. It does no IO and reads no clock. */
export class Dispatcher {
  readonly gates = new Gates();

  private readonly awake = new Set<Pool>();
  /** Bounded by size, since with `max` the cache wipes that many slots whenever its last entry is deleted. */
  private readonly histories = new LRUCache<number, History>({ maxSize: 50_000, sizeCalculation: () => 1 });
  private turn = 0;

  constructor(
    private readonly effects: Effects,
    private readonly random: () => number,
  ) {}

  /** Puts a message in line for the next `dispatch`. */
  enqueue(message: Message): void {
    if (message.isFinished) return;
    message.state = 'held';
    message.lane.push(message);
    this.awake.add(message.lane.pool);
  }

  /** The same, and asks for that dispatch. */
  offer(message: Message): void {
    this.enqueue(message);
    this.effects.wake();
  }

  /** Call it when a worker's capacity, or what it accepts, has changed. */
  wake(pool: Pool): void {
    this.awake.add(pool);
    this.effects.wake();
  }

  join(worker: Worker): void {
    worker.pool.workers.push(worker);
    this.wake(worker.pool);
  }

  /**
   * Requeues its work at once. If it `crashed`, that costs an attempt only where one message can be blamed. A poison
   * message must not take those that were prefetched with it along, so all become suspects, which go out singly.
   */
  leave(worker: Worker, crashed: boolean, now: number): void {
    const { workers } = worker.pool;
    if (workers.includes(worker)) workers.splice(workers.indexOf(worker), 1);
    for (const lease of worker.leases.values()) if (!lease.isSent) this.withdraw(lease);
    const leases = worker.leases.values();
    const blamed = leases.length === 1 ? leases[0] : leases.find((lease) => lease.isSuspect);
    for (const lease of leases) {
      const { message } = lease;
      this.end(lease);
      if (crashed) this.historyOf(lease).crashes++;
      if (crashed && lease === blamed && !message.lane.health.isProbing) {
        message.reason = 'the worker disconnected';
        if (++message.failures >= message.lane.policy.maxAttempts) {
          this.setAside(message, 'dead', now);
          continue;
        }
      }
      this.offer(message);
      this.effects.changed(message);
    }
    this.wake(worker.pool);
  }

  dispatch(now: number): void {
    for (const pool of this.awake) {
      this.awake.delete(pool);
      while (this.dispatchOne(pool, now));
    }
  }

  /** A delivery that was stored first has left. The time until now is not the worker's. */
  sent(lease: Lease, now: number): void {
    lease.isSent = true;
    lease.message.lane.unsent--;
    this.extend(lease, now);
  }

  /** Puts a message that never left back in line. */
  withdraw(lease: Lease): void {
    this.end(lease);
    lease.message.deliveries--;
    this.offer(lease.message);
    this.effects.changed(lease.message);
  }

  extend({ message }: Lease, now: number): void {
    message.dueAt = now + message.lane.policy.ackTimeoutMs;
  }

  /** A worker has answered, in time or late. Call `finish` next. */
  succeeded({ lane, lease }: Message): void {
    const wasProbing = lane.health.isProbing;
    lane.health.succeeded(lease?.turn);
    if (wasProbing) this.probingChanged(lane);
  }

  /** Takes the message out of play, wherever it is. The caller stores that. */
  finish(message: Message, state: Finished): void {
    if (message.lease) this.end(message.lease);
    message.state = state;
    this.retire(message);
  }

  setAside(message: Message, state: SetAside, dueAt: number): void {
    if (message.lease) this.end(message.lease);
    message.state = state;
    message.dueAt = dueAt;
    this.retire(message);
    this.effects.changed(message);
  }

  /** The worker says that it could not do it. */
  fail(lease: Lease, reason: string, now: number): void {
    // An answer of any kind shows that the workers are alive.
    this.succeeded(lease.message);
    this.retry(lease, reason, now);
  }

  /** The message could not leave. It backs off, at no cost in attempts. */
  undeliverable(lease: Lease, now: number): void {
    lease.message.deliveries--;
    this.delay(lease, now + lease.message.lane.policy.firstMs);
  }

  timeOut(leases: Lease[], now: number): void {
    leases.sort((a, b) => a.turn - b.turn);
    // The workers are judged first, so that none of the messages that convict them pays for it.
    for (const lease of leases) {
      const { lane, seq } = lease.message;
      const history = this.historyOf(lease);
      lease.worker.isOverdue = true;
      history.isSingledOut ||= lane.health.hasPassed(lease.turn);
      if (history.isSingledOut || lane.health.isProbing) continue;
      lane.health.strike(seq);
      if (lane.health.isProbing) this.probingChanged(lane);
    }
    for (const lease of leases) {
      const { message } = lease;
      const veto = lease.worker.timedOut?.(lease);
      if (veto === undefined) {
        this.retry(lease, `not acknowledged within ${message.lane.policy.ackTimeoutMs} ms`, now);
      } else {
        message.failures++;
        message.reason = veto;
        this.setAside(message, 'dead', now);
      }
    }
  }

  private dispatchOne(pool: Pool, now: number): boolean {
    let passedOver: Set<Lane> | undefined;
    for (;;) {
      const message = this.oldestOf(pool, passedOver);
      if (!message) return false;
      const history = message.deliveries > 0 ? this.histories.get(message.seq) : undefined;
      const isSuspect = history !== undefined && history.crashes >= CRASHES_OF_A_SUSPECT;
      const worker = pool.choose(message, history?.failedOn, isSuspect);
      if (worker) {
        message.lane.pop();
        const isSent = !message.lane.isGated;
        this.begin({ message, worker, turn: ++this.turn, startedAt: now, isRecorded: false, isSent, isSuspect });
        return true;
      }
      if (pool.activeLanes.size === 1 || pool.room === 0) return false;
      (passedOver ??= new Set()).add(message.lane);
    }
  }

  private oldestOf(pool: Pool, passedOver: Set<Lane> | undefined): Message | undefined {
    let oldest: Message | undefined;
    for (const lane of pool.activeLanes) {
      if (passedOver?.has(lane) || (lane.health.isProbing && lane.inFlight > 0)) continue;
      let head = lane.peek();
      for (; head && this.gates.isBlocked(head); head = lane.peek()) {
        lane.pop();
        this.gates.park(head);
      }
      if (!head) pool.activeLanes.delete(lane);
      else if (!oldest || head.rank < oldest.rank) oldest = head;
    }
    return oldest;
  }

  private begin(lease: Lease): void {
    const { message, worker } = lease;
    const { lane, id } = message;
    message.state = 'leased';
    message.lease = lease;
    message.deliveries++;
    this.extend(lease, lease.startedAt);
    if (lane.isGated && id !== null) this.gates.hold(id, message.seq);
    lane.inFlight++;
    if (!lease.isSent) lane.unsent++;
    lane.pace++;
    worker.leases.set(message.seq, lease);
    worker.holdsSuspect ||= lease.isSuspect;
    worker.deliver(lease);
  }

  private end(lease: Lease): void {
    const { message, worker } = lease;
    message.lease = undefined;
    message.lane.inFlight--;
    if (!lease.isSent) message.lane.unsent--;
    worker.leases.take(message.seq);
    if (lease.isSuspect) worker.holdsSuspect = false;
    this.wake(worker.pool);
  }

  private retry(lease: Lease, reason: string, now: number): void {
    const { message } = lease;
    const { policy, health } = message.lane;
    this.historyOf(lease);
    message.reason = reason;
    if (health.isProbing) return this.delay(lease, now + backoffMs(policy, 1, this.random));
    const verdict = afterFailure(policy, ++message.failures, this.random);
    if (verdict.kind === 'wait') this.delay(lease, now + verdict.delayMs);
    else this.setAside(message, 'dead', now);
  }

  private delay(lease: Lease, dueAt: number): void {
    this.end(lease);
    lease.message.state = 'delayed';
    lease.message.dueAt = dueAt;
    this.effects.changed(lease.message);
  }

  private retire(message: Message): void {
    if (this.histories.size > 0) this.histories.delete(message.seq);
    this.gates.release(message)?.forEach((next) => this.offer(next));
  }

  private historyOf({ message, worker }: Lease): History {
    const history = { crashes: 0, isSingledOut: false, ...this.histories.get(message.seq), failedOn: worker };
    this.histories.set(message.seq, history);
    return history;
  }

  private probingChanged(lane: Lane): void {
    lane.reorder();
    this.wake(lane.pool);
    this.effects.probingChanged(lane);
  }
}
