const LINES_PER_WINDOW = 20;
const WINDOW_MS = 10_000;
const MAX_MESSAGES = 1000;

/** Lets each message through a few times in a window, so that a storm of one event cannot drown the others. */
export class RateLimit {
  private readonly windows = new Map<string, { endsAtMs: number; lines: number }>();

  /** Returns how many of these lines were held back since the last one written, or `undefined` to hold this one. */
  admit(message: string, nowMs: number): number | undefined {
    const window = this.windows.get(message);
    if (window && nowMs < window.endsAtMs) return ++window.lines <= LINES_PER_WINDOW ? 0 : undefined;

    if (this.windows.size >= MAX_MESSAGES) this.windows.clear();
    this.windows.set(message, { endsAtMs: nowMs + WINDOW_MS, lines: 1 });
    return Math.max(0, (window?.lines ?? 0) - LINES_PER_WINDOW);
  }
}
