import { messageOf } from '@evenkeel/logging';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Readable, Socket } from 'zeromq';

const MESSAGES_PER_TURN = 128;
const PAUSE_MS = 5;

/** Far above our own limit: past this one libzmq drops the connection, and the good frames behind the bad one. */
const MAX_FRAME_BYTES = 256 * 1024 * 1024;

/** For every socket that is bound. Keep-alives find the peers whose machine has gone. */
export const BOUND = {
  linger: 500,
  maxMessageSize: MAX_FRAME_BYTES,
  tcpKeepalive: 1,
  tcpKeepaliveIdle: 30,
  tcpKeepaliveInterval: 10,
};

/** A send succeeds or fails at once, so two can never overlap. */
export const NEVER_BLOCKS = { sendTimeout: 0 };

export const sizeOf = (frames: Buffer[]): number => frames.reduce((sum, frame) => sum + frame.length, 0);

/** Returns the endpoint, with the port that was chosen for a `*`. */
export async function bind(socket: Socket, flag: string, address: string): Promise<string> {
  try {
    socket.ipv6 = address.includes('[');
    await socket.bind(address);
    return socket.lastEndpoint!;
  } catch (error) {
    const isInUse = (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
    const why = isInUse ? 'is in use' : `cannot be bound (${messageOf(error)})`;
    throw new Error(`${address} ${why}: choose another with --${flag}.`, { cause: error });
  }
}

/** Reads until the socket is closed, letting timers and HTTP in between. */
export async function readAll(
  socket: Socket & Readable,
  handle: (frames: Buffer[]) => void,
  isPaused = (): boolean => false,
): Promise<void> {
  for (let count = 1; !socket.closed; count++) {
    if (isPaused()) {
      await sleep(PAUSE_MS);
      continue;
    }
    let frames: Buffer[];
    try {
      frames = await socket.receive();
    } catch (error) {
      if (socket.closed || (error as NodeJS.ErrnoException).code === 'EAGAIN') continue;
      throw error;
    }
    handle(frames);
    if (count % MESSAGES_PER_TURN === 0) await nextTurn();
  }
}
