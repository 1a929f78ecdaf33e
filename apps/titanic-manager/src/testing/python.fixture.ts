import { Child, onCleanUp, programPath, PYZMQ, until } from '@evenkeel/testing';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

interface SocketOptions {
  topics?: string[];
  /** By libzmq's names, such as `RCVHWM`. */
  options?: Record<string, string | number>;
  binds?: boolean;
  reads?: boolean;
}

export class PythonSocket {
  /** Each message's frames, as Latin-1 text. */
  readonly received: string[][] = [];
  onMessage: ((frames: string[]) => void) | undefined;

  private taken = 0;

  constructor(private readonly tell: (command: object) => void) {}

  /** The first frame of each message. */
  get frames(): string[] {
    return this.received.map(([frame]) => frame!);
  }

  send(...frames: string[]): void {
    this.tell({ send: frames });
  }

  async next(): Promise<string[]> {
    const index = this.taken++;
    return until(() => this.received[index]);
  }

  startReading(): void {
    this.tell({ read: true });
  }

  close(): void {
    this.tell({ close: true });
  }
}

/** An independent ZeroMQ peer: a Python process with pyzmq and the system's libzmq. */
export class Python {
  private readonly sockets = new Map<number, PythonSocket>();
  private readonly child = new Child(programPath(PYZMQ), [fileURLToPath(new URL('peer.py', import.meta.url))], {
    onStdout: () => undefined,
  });
  private count = 0;

  constructor() {
    this.child.process.stdin!.on('error', () => undefined);
    createInterface(this.child.process.stdout!).on('line', (line) => {
      const [name, frames] = JSON.parse(line) as [number, string[]];
      const socket = this.sockets.get(name);
      socket?.received.push(frames);
      socket?.onMessage?.(frames);
    });
  }

  async kill(): Promise<void> {
    await this.child.kill();
  }

  open(
    type: string,
    address: string,
    { topics = [], options = {}, binds = false, reads = true }: SocketOptions = {},
  ): PythonSocket {
    const name = ++this.count;
    const tell = (command: object): void => {
      if (this.sockets.has(name)) this.child.process.stdin!.write(`${JSON.stringify({ socket: name, ...command })}\n`);
      if ('close' in command) this.sockets.delete(name);
    };
    const socket = new PythonSocket(tell);
    this.sockets.set(name, socket);
    tell({ open: type, address, topics, options, binds, reads });
    onCleanUp(() => socket.close());
    return socket;
  }
}
