import { wire } from '@evenkeel/client/titanic';
import type { Log } from '@evenkeel/logging';
import { setTimeout as sleep } from 'node:timers/promises';
import { Router } from 'zeromq';
import type { Broker } from '../broker';
import type { Requests } from '../requests';
import type { Settings } from '../settings';
import type { CurveOptions } from '../sockets/curve';
import { bind, BOUND, NEVER_BLOCKS, readAll } from '../sockets/sockets';
import { BatchedProtocol } from './batched-protocol';
import { ClientProtocol } from './client-protocol';
import { CLIENT, DISCONNECT, HEARTBEAT, Peer, READY, REPLY, WORKER } from './peer';
import { PlainRequests } from './plain-requests';
import { Watchers } from './watchers';
import { Workforce } from './workforce';

const DRAIN_MS = 2000;

/** ZMQ_ROUTER_NOTIFY, a draft option that zeromq does not name, and its ZMQ_NOTIFY_DISCONNECT. */
const [ROUTER_NOTIFY, ON_DISCONNECT] = [97, 2];

/** Delivers a peer's identity and one empty frame when its connection closes. */
class NotifyingRouter extends Router {
  notifyOfDisconnects(): void {
    this.setInt32Option(ROUTER_NOTIFY, ON_DISCONNECT);
  }
}

/** The one ROUTER socket, on which Majordomo's clients and workers and the batched protocol all meet. */
export class MajordomoFace {
  readonly watchers: Watchers;

  private readonly socket: NotifyingRouter;
  private readonly peers = new Map<string, Peer>();
  private readonly plainRequests: PlainRequests;
  private readonly workforce: Workforce;
  private readonly clients: ClientProtocol;
  private readonly batched: BatchedProtocol;
  private heartbeat: NodeJS.Timeout | undefined;

  constructor(
    private readonly broker: Broker,
    requests: Requests,
    private readonly settings: Pick<Settings, 'broker' | 'heartbeatMs'>,
    curve: CurveOptions | undefined,
    private readonly log: Log,
  ) {
    // Without `handover`, a peer that names itself and connects anew before its old connection has ended is never heard.
    const options = { sendHighWaterMark: 100_000, handover: true };
    this.socket = new NotifyingRouter({ ...BOUND, ...curve, ...NEVER_BLOCKS, ...options });
    this.socket.notifyOfDisconnects();
    this.plainRequests = new PlainRequests(broker);
    this.watchers = new Watchers(requests, broker.store);
    this.workforce = new Workforce(broker, this.plainRequests, settings.heartbeatMs, log);
    this.clients = new ClientProtocol(broker, requests, this.plainRequests);
    this.batched = new BatchedProtocol(requests, this.workforce, this.watchers);
    broker.outcomeListeners.push((message) => this.watchers.ended(message));
  }

  /** Returns the endpoint that it has bound. */
  async open(): Promise<string> {
    const { broker, socket } = this;
    const endpoint = await bind(socket, 'broker', this.settings.broker);
    // While the store fails, requests are refused and do not pile up, so reading goes on.
    void readAll(
      socket,
      (frames) => this.receive(frames),
      () => broker.isSaturated && broker.journal.failure === undefined,
    );
    this.heartbeat = setInterval(() => this.workforce.heartbeat(), this.settings.heartbeatMs);
    return endpoint;
  }

  tick(now: number): void {
    const requests = this.plainRequests.expire(now);
    if (requests > 0) this.log.warn('plain requests dropped unanswered', { requests });
  }

  /** Gives workers a moment to reply, and confirms what is being stored. */
  async close(): Promise<void> {
    const deadline = performance.now() + DRAIN_MS;
    while (this.workforce.isBusy && performance.now() < deadline) await sleep(10);
    clearInterval(this.heartbeat);
    await this.workforce.dismiss();
    await this.broker.journal.between(() => Promise.resolve());
    this.socket.close();
  }

  private receive(frames: Buffer[]): void {
    const key = frames[0]!.toString('latin1');
    let peer = this.peers.get(key);
    if (frames.length === 2 && frames[1]!.length === 0) return peer && this.forget(key, peer);
    if (!peer) this.peers.set(key, (peer = new Peer(this.socket, frames[0]!)));

    const problem = this.route(peer, frames);
    if (problem !== undefined) this.broker.malformed('broker', problem);
  }

  private route(peer: Peer, frames: Buffer[]): string | undefined {
    // Proxies, and REQ sockets that correlate their requests, put frames of their own before the empty one.
    const headerAt = frames.findIndex((frame) => frame.length === 0) + 1;
    const header = frames[headerAt];
    const protocol = headerAt > 0 ? header?.toString('latin1', 0, 8) : undefined;
    if (protocol === wire.BATCHED) return this.batched.receive(peer, frames.slice(headerAt + 1));
    if (protocol === WORKER) return this.fromWorker(peer, frames.slice(headerAt + 1));
    const service = frames[headerAt + 1];
    if (protocol !== CLIENT || !service)
      return `expected an empty frame, and then ${CLIENT} and a service, or ${WORKER}`;
    const envelope = frames.slice(1, headerAt + 2);
    return this.clients.receive(service.toString(), frames.slice(headerAt + 2), (...reply) =>
      peer.send([...envelope, ...reply]),
    );
  }

  private fromWorker(peer: Peer, [command, first, delimiter, ...body]: Buffer[]): string | undefined {
    const { workforce } = this;
    const code = command?.length === 1 ? command[0] : undefined;
    if (code === DISCONNECT) return void workforce.remove(peer, 'it said goodbye', true);
    if (code === READY) {
      const problem = workforce.ready(peer, first?.toString() ?? '');
      if (problem) peer.command(DISCONNECT);
      return problem;
    }
    if (code !== HEARTBEAT && (code !== REPLY || delimiter?.length !== 0)) return 'it is no command of MDP/Worker';

    // A worker from before a restart is told to start afresh, but its reply counts.
    if (!workforce.hear(peer)) peer.command(DISCONNECT);
    if (code === HEARTBEAT) return void workforce.beat(peer);
    const problem = workforce.reply(peer, first!.toString('latin1'), wire.pack(body));
    // It takes one request at a time, and so is idle until it has the next.
    this.broker.advance();
    return problem;
  }

  private forget(key: string, peer: Peer): void {
    peer.isGone = true;
    this.peers.delete(key);
    this.watchers.remove(peer);
    this.workforce.remove(peer, 'its connection closed');
  }
}
