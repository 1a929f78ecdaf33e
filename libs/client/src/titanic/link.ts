import { setImmediate as nextTurn } from 'node:timers/promises';
import { Dealer } from 'zeromq';
import { Outbox, pack, readRecords, whyBadBody, type Command, type Field, type Fields } from './frames';

export interface ConnectionOptions {
  /** The manager's `--broker` address, or those of several managers on one database. `tcp://127.0.0.1:5555`. */
  broker?: string | string[];
  /** The manager's public key and this peer's own pair, as `titanic-manager keygen` prints them. */
  curve?: { serverKey: string; publicKey: string; secretKey: string };
}

/** One frame, or several. */
export type Body = string | Uint8Array | (string | Uint8Array)[];

interface Listener {
  /** The connection came up or went down. A manager forgets a peer with its connection. */
  changed(link: Link): void;
  received(command: Command, records: Fields, link: Link): void;
}

export function packBody(body: Body): Buffer {
  const frames = Array.isArray(body) ? body : [body];
  if (!frames.every((frame) => typeof frame === 'string' || frame instanceof Uint8Array)) {
    throw new TypeError('a body is a string, a Buffer or an array of them');
  }
  const packed = pack(frames);
  const problem = whyBadBody(packed);
  if (problem) throw new RangeError(problem);
  return packed;
}

/** The connection to one manager. It comes back by itself. */
export class Link {
  isUp = false;
  /** What went wrong with the last handshake. */
  refusal: string | undefined;

  private readonly socket: Dealer;
  private readonly outbox = new Outbox((frames) => this.transmit(frames), setImmediate);

  static openAll({ broker = 'tcp://127.0.0.1:5555', curve }: ConnectionOptions, listener: Listener): Link[] {
    return [broker].flat().map((address) => new Link(address, curve, listener));
  }

  private constructor(
    readonly address: string,
    curve: ConnectionOptions['curve'],
    private readonly listener: Listener,
  ) {
    // With no send timeout and no high-water mark a send is over at once, so sends cannot overlap.
    this.socket = new Dealer({
      sendTimeout: 0,
      sendHighWaterMark: 0,
      linger: 1000,
      ipv6: address.includes('['),
      heartbeatInterval: 2000,
      heartbeatTimeout: 10_000,
      ...(curve && {
        curveServerKey: curve.serverKey,
        curvePublicKey: curve.publicKey,
        curveSecretKey: curve.secretKey,
      }),
    });
    void this.watch();
    try {
      this.socket.connect(address);
    } catch (error) {
      this.socket.close();
      throw new Error(`${address} is not an address such as tcp://127.0.0.1:5555`, { cause: error });
    }
    void this.read();
  }

  send(command: Command, ...record: Field[]): void {
    this.outbox.add(command, ...record);
  }

  close(): void {
    this.outbox.flush();
    this.socket.close();
  }

  /** Not `events.on`, which loads a module late and so breaks in the second test file that Jest runs in a process. */
  private async watch(): Promise<void> {
    for await (const { type } of this.socket.events) {
      if (type === 'handshake' || type === 'disconnect') this.setUp(type === 'handshake');
      else if (type.startsWith('handshake:error')) this.refusal = 'the handshake failed: check the CURVE keys';
    }
  }

  private setUp(isUp: boolean): void {
    if (isUp) this.refusal = undefined;
    if (isUp === this.isUp || this.socket.closed) return;
    this.isUp = isUp;
    this.listener.changed(this);
  }

  private transmit(frames: Field[]): void {
    // What is lost here is sent again by the client, or delivered again by the manager.
    if (!this.socket.closed) this.socket.send(frames).catch(() => undefined);
  }

  private async read(): Promise<void> {
    for await (const [, , name, packed] of this.socket) {
      const command = String(name);
      const records = packed && readRecords(command, packed);
      if (records) this.listener.received(command as Command, records, this);
      await nextTurn();
      if (this.socket.closed) return;
    }
  }
}
