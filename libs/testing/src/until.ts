import { setTimeout as sleep } from 'node:timers/promises';

type Truthy<Value> = Exclude<Value, false | null | undefined>;

/** Polls until `probe` returns something truthy, and returns that. A throw counts as "not yet". */
export async function until<Value>(probe: () => Value | Promise<Value>, timeoutMs = 30_000): Promise<Truthy<Value>> {
  const timedOut = new Error(`Waited ${timeoutMs} ms in vain for: ${probe.toString()}`);
  const deadlineMs = performance.now() + timeoutMs;
  for (let pauseMs = 2; performance.now() < deadlineMs; pauseMs = Math.min(2 * pauseMs, 50)) {
    try {
      const value = await probe();
      if (value) return value as Truthy<Value>;
    } catch (error) {
      timedOut.cause = error;
    }
    await sleep(pauseMs);
  }
  throw timedOut;
}
