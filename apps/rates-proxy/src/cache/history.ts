import { MAX_CALLS_KEPT } from '../store/store';
import type { Call } from './call';
import { pastRate, type Quoting } from './snapshot';

/** The calls of the last `spanMs`, whichever instance made them. It goes by steady time. */
export class History {
  /** Oldest first. */
  private readonly calls: Call[] = [];

  constructor(
    private readonly spanMs: number,
    private readonly quoting: Quoting,
  ) {}

  /** A call may come late, or twice. */
  add(call: Call): void {
    const { calls } = this;
    const before = calls.findLastIndex(({ id, steadyAtMs }) => id === call.id || steadyAtMs < call.steadyAtMs);
    if (calls[before]?.id === call.id) return;
    calls.splice(before + 1, 0, call);
    while (calls.length > MAX_CALLS_KEPT || calls[0]!.steadyAtMs < call.steadyAtMs - this.spanMs) calls.shift();
  }

  callsUntil(nowMs: number): Call[] {
    return this.calls.filter(({ steadyAtMs }) => steadyAtMs >= nowMs - this.spanMs);
  }

  /** As JSON, oldest first. A rate that several calls brought is there once. */
  ratesUntil(nowMs: number, pair: string): string[] {
    const good = this.callsUntil(nowMs).filter(({ failure }) => !failure);
    return [...new Set(good.flatMap((call) => pastRate(pair, call, this.quoting)?.json ?? []))];
  }
}
