import { seededRandom, shuffle, until } from '@evenkeel/testing';
import { setTimeout as sleep } from 'node:timers/promises';
import { pick, type Rig } from './rig';
import type { Trial } from './scenario';

const MAX_CALM_MS = 800;
const MAX_BRIEF_MS = 600;
/** Past the services' own time-outs. */
const LONG_MS = 6000;
const LONG_SHARE = 0.03;
const RECOVERY_MS = 20_000;

async function awaitProgress(rig: Rig, trial: Trial, since: string): Promise<void> {
  const before = trial.acknowledged();
  await until(() => trial.acknowledged() > before, RECOVERY_MS).catch(() =>
    rig.violation('recovery', `nothing was acknowledged for ${RECOVERY_MS} ms after the fault "${since}"`),
  );
}

/** Injects `count` faults, every kind in each round and in a seeded order. Returns how many of each kind. */
export async function injectFaults(
  rig: Rig,
  trial: Trial,
  count: number,
  seed: number,
  isOver: () => boolean,
): Promise<Map<string, number>> {
  const random = seededRandom(seed);
  const injected = new Map<string, number>();
  let round: string[] = [];
  for (let done = 0; done < count && !isOver(); done++) {
    if (round.length === 0) round = shuffle([...rig.faults.keys()], random);
    const kind = round.pop()!;
    const lastingMs = random() < LONG_SHARE ? LONG_MS : MAX_BRIEF_MS * random();
    await sleep(MAX_CALM_MS * random());
    await pick(rig.faults.get(kind)!, random)(() => sleep(lastingMs), random);
    injected.set(kind, (injected.get(kind) ?? 0) + 1);
    // A later restart would heal a stall unseen. The other faults may strike a service that is still recovering.
    if (done % 2 === 1 && !trial.runsDry) await awaitProgress(rig, trial, kind);
  }
  return injected;
}
