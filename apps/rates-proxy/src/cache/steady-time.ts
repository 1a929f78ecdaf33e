import type { Clock } from './clock';

/** The least change of a clock that counts as a step. Some systems tell their uptime in whole seconds. */
export const STEP_MS = 2000;

/** What is stored of steady time. */
export interface Steps {
  /** How far the store's clock has been set ahead, in all. */
  totalMs: number;
  /** The steady time at which a lone instance's machine started. It shows a step between two of its runs. */
  boot?: { id: string; atMs: number };
}

/**
 * The store's clock less the steps that it was seen to take, against this machine's uptime. The budget goes by it: a
 * clock that is set a day ahead would free the whole quota.
 */
export class SteadyTime {
  stepsMs = 0;

  private storedStepsMs = 0;
  private bootAtMs: number | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly isShared: boolean,
  ) {}

  get steps(): Steps {
    const [id, atMs] = [this.clock.bootId, this.bootAtMs];
    return { totalMs: this.stepsMs, boot: this.isShared || !id || atMs === undefined ? undefined : { id, atMs } };
  }

  /** `storeNowMs` may hold a step that has not been observed yet. */
  nowMs(storeNowMs: number): number {
    return Math.min(storeNowMs - this.stepsMs, (this.bootAtMs ?? Infinity) + this.clock.uptimeMs() + STEP_MS);
  }

  /** Takes a reading of the store's clock, asked for at `askedAtUptimeMs`. `lastCallAtMs` is in steady time. */
  observe(storeNowMs: number, askedAtUptimeMs: number, stored: Steps | undefined, lastCallAtMs: number): void {
    const isNews = stored !== undefined && stored.totalMs !== this.storedStepsMs && stored.totalMs !== this.stepsMs;
    if (stored) this.storedStepsMs = stored.totalMs;
    if (isNews) this.stepsMs = stored.totalMs;

    // The reading puts the boot between these two, which are a round trip apart.
    const uptimeMs = this.clock.uptimeMs();
    const earliestMs = storeNowMs - this.stepsMs - uptimeMs;
    const latestMs = storeNowMs - this.stepsMs - askedAtUptimeMs;
    this.bootAtMs ??= stored?.boot && stored.boot.id === this.clock.bootId ? stored.boot.atMs : earliestMs;
    const stepMs = Math.max(0, earliestMs - this.bootAtMs) + Math.min(0, latestMs - this.bootAtMs);
    if (Math.abs(stepMs) <= STEP_MS) return;

    // A paused machine loses time. Where replicas disagree, the slower time stands, which frees no call early.
    const hasLostTime = this.bootAtMs + uptimeMs + STEP_MS < lastCallAtMs;
    if (hasLostTime || (this.isShared && isNews && stepMs < 0)) this.bootAtMs = earliestMs;
    else this.stepsMs += stepMs;
  }
}
