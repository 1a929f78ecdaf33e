import { freePort } from './ports';

export const SERVICES = ['ws-reorderer', 'queue-processor', 'titanic-manager', 'rates-proxy'];

/** The least that starts a service with no peers, and on none of its usual ports. */
export async function loneFlags(service: string): Promise<string[]> {
  const sockets = ['broker', 'intake', 'dispatch', 'pull', 'pub'];
  const flags: Record<string, string[]> = {
    'ws-reorderer': [`--source=ws://127.0.0.1:${await freePort()}`],
    'titanic-manager': sockets.map((socket) => `--${socket}=tcp://127.0.0.1:*`),
    'rates-proxy': [`--one-frame-url=http://127.0.0.1:${await freePort()}`],
  };
  return flags[service] ?? [];
}
