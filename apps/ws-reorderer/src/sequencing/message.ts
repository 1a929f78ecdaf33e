import type { Sequence } from './sequence';

/** One connection to one source. */
export interface Line {
  source: number;
  /** Rises with every connection, over all sources. */
  serial: number;
  reconnected: boolean;
}

/** Shared by the frames of one read from a socket. */
export interface Arrival {
  line: Line;
  receivedMs: number;
  /** On the sequencer's clock, which stands still while nothing can be read. */
  atMs: number;
}

export interface Frame {
  data: Buffer;
  binary: boolean;
  arrival: Arrival;
}

/** A frame with a place in its key's order: it goes out when the position has reached `previous`. */
export interface Message extends Frame {
  key: string;
  previous: Sequence;
  sequence: Sequence;
  snapshot: boolean;
  /** Tells a copy from another message under the same number. */
  checksum: number;
  /** How often its stream had advanced when it came. */
  advances: number;
  detached: boolean;
}

/** One unbroken numbering of one key. */
export interface Epoch {
  key: string;
  /** Tells this key's stream from an earlier one that expired. */
  streamId: number;
  number: number;
}

export type Reason =
  | 'late'
  | 'conflict'
  | 'rogue'
  | 'superseded'
  | 'possible-restart'
  | 'too-many-keys'
  | 'too-large'
  | 'unreadable'
  | 'unsequenced'
  | 'refused'
  | 'undelivered'
  | 'over-count';

/** Where the sequencer's decisions go. Each message reaches exactly one of the first three, once. */
export interface Outlet {
  /** `after` is what the message follows in the output, or `undefined` when it can follow anything. */
  forward(message: Message, epoch: Epoch, after: Sequence | undefined): void;
  duplicate(message: Message): void;
  setAside(message: Message, reason: Reason): void;
  gap(epoch: Epoch, from: Sequence, to: Sequence): void;
  restart(epoch: Epoch): void;
}

export interface Rules {
  /** `counted` messages cover a number or a range, `linked` ones name the one before, `sparse` ones merely rise. */
  order: 'counted' | 'linked' | 'sparse';
  settleMs: number;
  gapTimeoutMs: number;
  maxJump: number;
  maxKeys: number;
  keyTimeoutMs: number;
}

/** What a linked feed, such as OKX, names as the message before a snapshot that is a link of its chain. */
export const NO_PREVIOUS = -1;

export const isKeepAlive = ({ previous, sequence }: Message): boolean => previous === sequence;

/** For a message that stays a while: as a slice, its bytes would keep the socket's whole chunk alive. */
export function detach(message: Message): void {
  if (!message.detached) message.data = Buffer.from(message.data);
  message.detached = true;
}
