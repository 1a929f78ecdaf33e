import { Child, onPath, type Program } from '@evenkeel/testing';

export const WRK: Program = { name: 'wrk', find: () => onPath('wrk'), apt: 'wrk', brew: 'wrk' };

export interface Load {
  requests: number;
  perSecond: number;
  output: string;
}

/** Loads a URL over 64 connections from one thread, and fails on any error or answer that is no 2xx or 3xx. */
export async function wrk(url: string, seconds: number, args: string[] = []): Promise<Load> {
  const child = new Child('wrk', ['--threads', 1, '--connections', 64, '--duration', `${seconds}s`, ...args, url]);
  const output = (await child.exited) === 0 ? child.stdout : '';
  if (!output || /Non-2xx|Socket errors/.test(output))
    throw new Error(`wrk met errors:\n${child.stdout}${child.stderr}`);
  const read = (pattern: RegExp): number => Number(pattern.exec(output)?.[1]);
  return { requests: read(/(\d+) requests in/), perSecond: read(/Requests\/sec:\s*([\d.]+)/), output };
}
