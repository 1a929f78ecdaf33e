import type { Program } from '@evenkeel/testing';

export interface Contender {
  name: string;
  /** Programs that it cannot run without. A missing one is named, with its install command. */
  needs?: Program[];
  /**
   * One run, from a cold start; what it starts through `@evenkeel/testing` is cleaned up after it.
   * It checks its output, and throws on a lost, repeated or misordered message. A `note` is printed beside the figure.
   */
  run(): Promise<number | { value: number; note: string }>;
}

/** One row of the benchmark. */
export interface Workload {
  name: string;
  /** Such as `msg/s`, `ms` or `MiB`. */
  unit: string;
  better: 'higher' | 'lower';
  ours: Contender[];
  /** Each of ours is given as a ratio to the best of these. */
  peers?: Contender[];
  /** Measured and shown, but not compared with. */
  others?: Contender[];
  /** What the ratio must reach or, with no peers, the figure itself. */
  target?: number;
}
