import type { AddressInfo, Server } from 'node:net';
import { option, type Setting } from './setting';
import { integer, text } from './values';

/** Where a program serves HTTP. */
export const addressOptions = (port: number): { host: Setting<string>; port: Setting<number> } => ({
  host: option(text('ADDRESS'), 'Address to listen on.', '127.0.0.1'),
  port: option(integer(0, 65_535), 'HTTP port; 0 takes a free one.', String(port)),
});

export function listeningUrl(scheme: 'http' | 'https', host: string, server: Server): string {
  return `${scheme}://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
}

/** A sentence, if the error is that the port is taken. */
export function portInUse({ code, syscall }: NodeJS.ErrnoException, port: number): string | undefined {
  const isTaken = code === 'EADDRINUSE' && syscall === 'listen';
  return isTaken ? `Port ${port} is in use: choose another with --port.` : undefined;
}
