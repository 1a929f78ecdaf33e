import { messageOf } from '@evenkeel/logging';
import { cleanUp, programPath } from '@evenkeel/testing';
import { plant } from './plant';
import { Rig } from './rig';
import type { PlantedBug, Scenario } from './scenario';
import { injectFaults } from './schedule';
import { soak } from './soak';

export interface Plan {
  seed: number;
  faults: number;
  /** In place of faults. */
  soakMs?: number;
  bug?: PlantedBug;
}

export interface Outcome {
  injected: Map<string, number>;
  acknowledged: number;
  violations: Rig['violations'];
  soak?: string;
}

export async function runScenario(service: string, scenario: Scenario, plan: Plan): Promise<Outcome> {
  const { seed, faults, soakMs, bug } = plan;
  scenario.needs?.forEach(programPath);
  const rig = new Rig(bug ? plant(service, bug) : service, seed, soakMs !== undefined);
  const outcome: Outcome = { injected: new Map(), acknowledged: 0, violations: rig.violations };
  const isCaught = (): boolean => rig.violations.some(({ kind }) => !bug || kind === bug.breaks);
  try {
    const trial = await scenario.start(rig);
    if (soakMs === undefined) outcome.injected = await injectFaults(rig, trial, faults, seed, isCaught);
    else outcome.soak = await soak(rig, soakMs);
    await trial.finish();
    outcome.acknowledged = trial.acknowledged();
    if (outcome.acknowledged === 0) rig.violation('recovery', 'nothing was acknowledged');
  } catch (error) {
    rig.violation('recovery', messageOf(error));
  }
  // What the load meets while everything is torn down is no finding.
  outcome.violations = [...rig.violations];
  await cleanUp();
  return outcome;
}
