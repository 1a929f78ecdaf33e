import type { Lease, Settlement, Want } from '../store/store';

/** What a courier tells its dispatcher about each lease. */
export interface Outlet {
  /** Its messages went out at this reading of `performance.now()`. See `Departure` for the slack. */
  depart(lease: Lease, at: number, slackMs?: number): void;
  /** Once for each lease. */
  settle(settlement: Settlement): void;
}

/** Delivers leases that this instance holds. Each shard has its own couriers. */
export interface Courier {
  /** What it has room for now. */
  want(): Want | undefined;
  carry(leases: Lease[], outlet: Outlet): void;
}
