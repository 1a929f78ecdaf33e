import type { Lease, Settlement, Want } from '../store/store';

/** Delivers leases that this instance holds. Each shard has its own couriers. */
export interface Courier {
  /** What it has room for now. */
  want(): Want | undefined;
  /** Calls `settle` once for each lease. */
  carry(leases: Lease[], settle: (settlement: Settlement) => void): void;
}
