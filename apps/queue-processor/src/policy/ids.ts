import { randomBytes } from 'node:crypto';

const PROCESS = randomBytes(8).toString('hex');
let count = 0;

/** Receivers drop a repeated id, so ids do not come from the store, whose counters a failover or a wipe turns back. */
export const uniqueId = (): string => `${PROCESS}-${(++count).toString(36)}`;
