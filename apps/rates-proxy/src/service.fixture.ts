import { startService, type RunningService } from '@evenkeel/testing';

export const RATE = '/rates?from=USD&to=JPY';

/** A whole cycle in two seconds. */
export const QUICK = [
  '--refresh-timeout',
  '500ms',
  '--expiration-timeout',
  '2s',
  '--wait-timeout',
  '1s',
  '--daily-quota',
  1e6,
];

export interface Mock extends RunningService {
  calls(): Promise<number>;
  fault(mode: string): Promise<unknown>;
}

export async function startMock(args: (string | number)[] = []): Promise<Mock> {
  const mock = await startService('one-frame-mock', args);
  return Object.assign(mock, {
    calls: async () => (await mock.json<{ calls: number }>('/stats')).calls,
    fault: (mode: string) => mock.json(`/fault?mode=${mode}`, { method: 'PUT' }),
  });
}

export const startProxy = ({ url }: { url: string }, args: (string | number)[] = []): Promise<RunningService> =>
  startService('rates-proxy', ['--one-frame-url', url, ...args]);
