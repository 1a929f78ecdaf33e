import { existsSync, readFileSync } from 'node:fs';
import { uptime } from 'node:os';

/** The time of one process. It has no epoch: `Ledger` relates it to the clock of the store. */
export interface Clock {
  now(): number;
  /** The machine's, which no setting of its clock changes. It is coarse, and too slow to ask on every read. */
  uptimeMs(): number;
  /** The same for all processes that share that uptime, where the system tells. */
  readonly bootId?: string;
  /** Returns what cancels it. */
  after(delayMs: number, action: () => void): () => void;
}

const JUMP_MS = 50;
const BOOT_ID_FILE = '/proc/sys/kernel/random/boot_id';

/** Never runs backwards, and counts the time for which the machine was suspended, which the monotonic clock does not. */
export class SystemClock implements Clock {
  readonly bootId = existsSync(BOOT_ID_FILE) ? readFileSync(BOOT_ID_FILE, 'utf8').trim() : undefined;

  private wallLeadMs = Date.now() - performance.now();
  private sleptMs = 0;

  now(): number {
    const steadyMs = performance.now();
    const jumpMs = Date.now() - steadyMs - this.wallLeadMs;
    if (jumpMs > JUMP_MS || jumpMs < -JUMP_MS) {
      // A pause between the two readings looks like a jump too, but is gone at a second look.
      const confirmedMs = Date.now() - performance.now() - this.wallLeadMs;
      this.wallLeadMs += confirmedMs;
      this.sleptMs += Math.max(0, confirmedMs);
    }
    return steadyMs + this.sleptMs;
  }

  uptimeMs(): number {
    return Math.round(uptime() * 1000);
  }

  after(delayMs: number, action: () => void): () => void {
    const timer = setTimeout(action, delayMs);
    return () => clearTimeout(timer);
  }
}
