import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';

const ORIGIN = 'titanic-manager clock origin';

const originMs = (getEnvironmentData(ORIGIN) as number | undefined) ?? Date.now() - process.uptime() * 1000;
setEnvironmentData(ORIGIN, originMs);

/**
 * Epoch milliseconds, the same in every thread. The wall clock is read only once, since a step in it would end every
 * lease and retention early, or strand a retry in the future.
 */
export const nowMs = (): number => Math.floor(originMs + process.uptime() * 1000);

/** Room for one time that another thread can read. */
export const sharedTime = (): Float64Array => new Float64Array(new SharedArrayBuffer(Float64Array.BYTES_PER_ELEMENT));
