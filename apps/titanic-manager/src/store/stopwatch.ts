import { nowMs, sharedTime } from '../clock';

/** Times the calls to the store that must be quick, where the monitor thread can see it. */
export class Stopwatch {
  /** When the oldest of the running calls began, or 0. */
  readonly busySince = sharedTime();

  private readonly starts: number[] = [];

  async time<Result>(call: () => Promise<Result>): Promise<Result> {
    const { busySince, starts } = this;
    const start = nowMs();
    starts.push(start);
    busySince[0] = starts[0]!;
    try {
      return await call();
    } finally {
      starts.splice(starts.indexOf(start), 1);
      busySince[0] = starts[0] ?? 0;
    }
  }
}
