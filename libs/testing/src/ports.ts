import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type AddressInfo, type Server, type Socket } from 'node:net';
import { onCleanUp } from './clean-up';

const handedOut = new Set<number>();

/**
 * For a server that cannot take port 0, or must come back on the same port. It is below the range from which the
 * system gives ports to outgoing connections, so none of those can take it in the meantime.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(20_000, 32_768);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    const probe = createServer().listen(port, '127.0.0.1');
    const isFree = await once(probe, 'listening').catch(() => false);
    if (isFree) return new Promise((resolve) => probe.close(() => resolve(port)));
  }
}

/** Starts a TCP, HTTP or HTTPS server on loopback until clean-up, and returns its port. */
export async function listen(server: Server, port = 0): Promise<number> {
  const sockets = new Set<Socket>();
  server.on('connection', (socket: Socket) => {
    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket));
  });
  onCleanUp(() => {
    for (const socket of sockets) socket.destroy();
    return new Promise((resolve) => server.close(resolve));
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}
