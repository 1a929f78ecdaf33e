import { connect, createServer, type Socket } from 'node:net';
import { listen } from './ports';

/**
 * - `stall`: connections stay open and nothing moves, as on a dead link. What was sent arrives afterwards.
 * - `lose-replies`: what the client sends arrives, and what the server answers is thrown away. Follow it with `cut()`.
 * - `refuse`: connections are cut, new ones too.
 */
export type ProxyMode = 'pass' | 'stall' | 'lose-replies' | 'refuse';

/** A TCP proxy to a port on loopback, which misbehaves on request. */
export class FaultProxy {
  port = 0;

  private mode: ProxyMode = 'pass';
  private readonly sockets = new Set<Socket>();

  static async start(targetPort: number): Promise<FaultProxy> {
    const proxy = new FaultProxy();
    proxy.port = await listen(createServer({ noDelay: true }, (client) => proxy.accept(client, targetPort)));
    return proxy;
  }

  set(mode: ProxyMode): void {
    this.mode = mode;
    if (mode === 'refuse') this.cut();
    for (const socket of this.sockets) socket[mode === 'stall' ? 'pause' : 'resume']();
  }

  /** Breaks the open connections. */
  cut(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  private accept(client: Socket, targetPort: number): void {
    if (this.mode === 'refuse') return void client.destroy();
    const server = connect({ port: targetPort, host: '127.0.0.1', noDelay: true });
    this.relay(client, server, () => true);
    this.relay(server, client, () => this.mode !== 'lose-replies');
  }

  private relay(from: Socket, to: Socket, passes: () => boolean): void {
    this.sockets.add(from);
    from.on('data', (chunk: Buffer) => passes() && !to.write(chunk) && from.pause());
    to.on('drain', () => this.mode !== 'stall' && from.resume());
    from.on('error', () => to.destroy());
    from.on('close', () => {
      this.sockets.delete(from);
      to.end();
    });
    if (this.mode === 'stall') from.pause();
  }
}
