import type { Call } from '../cache/call';

export const MAX_CALLS_KEPT = 3000;
/** A whole history can be 70 MiB, which Redis would stand still for, and we would hold three times over. */
export const CALLS_PER_READ = 50;

export interface Stored {
  /** The store's clock, by which every stored instant is told. */
  nowMs: number;
  /** Empty until the first write. */
  ledger: string;
  /** The first `CALLS_PER_READ` of those added since the cursor, in that order. */
  calls: Call[];
  cursor: string;
}

/** One text, changed by compare-and-swap, and a log of calls. A store holds no rules: `Ledger` has them all. */
export abstract class Store {
  /** The first cursor is `0`. */
  abstract read(cursor: string): Promise<Stored>;

  /** Replaces the ledger and adds the calls, durably and as one step, unless the ledger is no longer `expected`. */
  abstract write(expected: string, ledger: string, calls: Call[]): Promise<boolean>;

  abstract close(): Promise<void>;
}
