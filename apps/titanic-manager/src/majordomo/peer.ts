import { wire } from '@evenkeel/client/titanic';
import type { Router } from 'zeromq';

export const CLIENT = 'MDPC01';
export const WORKER = 'MDPW01';

/** The commands of MDP/Worker 0.1 (ZeroMQ RFC 7). */
export const [READY, REQUEST, REPLY, HEARTBEAT, DISCONNECT] = [1, 2, 3, 4, 5] as const;

/** Short buffers are cheaper for zeromq to send than strings. */
export const EMPTY = Buffer.alloc(0);
const WORKER_FRAME = Buffer.from(WORKER);
const COMMAND_FRAMES = [0, READY, REQUEST, REPLY, HEARTBEAT, DISCONNECT].map((command) => Buffer.of(command));

/** One connection to the ROUTER socket. */
export class Peer {
  /** For the batched protocol. */
  readonly outbox = new wire.Outbox((frames) => this.send(frames), queueMicrotask);
  /** The ids of the requests whose outcome it is to be told. */
  readonly watched = new Set<string>();
  isGone = false;

  constructor(
    private readonly socket: Router,
    private readonly identity: Buffer,
  ) {}

  /** What cannot be sent is lost as on a broken link: a delivery times out, and a client asks again. */
  send(frames: wire.Field[]): void {
    if (this.isGone || this.socket.closed) return;
    this.socket.send([this.identity, ...(frames as Buffer[])]).catch(() => undefined);
  }

  command(command: number, ...frames: wire.Field[]): void {
    this.send([EMPTY, WORKER_FRAME, COMMAND_FRAMES[command]!, ...frames]);
  }
}
