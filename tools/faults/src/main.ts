import { duration } from '@evenkeel/config';
import { randomInt } from 'node:crypto';
import { SERVICES } from '@evenkeel/testing';
import { parseArgs } from 'node:util';
import { runScenario, type Outcome, type Plan } from './run';
import type { Scenario } from './scenario';

const VIOLATIONS_SHOWN = 10;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seed: { type: 'string', default: String(randomInt(1, 1_000_000)) },
    faults: { type: 'string', default: '30' },
    soak: { type: 'string' },
    planted: { type: 'boolean' },
  },
});
const [asked, filter = ''] = positionals;
const soak = duration.optional().safeParse(values.soak);
const plan: Plan = { seed: Number(values.seed), faults: Number(values.faults), soakMs: soak.data };
if ((asked && !SERVICES.includes(asked)) || soak.error || !Number.isInteger(plan.seed) || !(plan.faults > 0)) {
  const flags = '[--seed N] [--faults N] [--soak DURATION] [--planted]';
  console.error(`Usage: npm run faults -- [${SERVICES.join('|')}] [part of a scenario's name] ${flags}`);
  process.exit(2);
}
// Ending through exit() kills the processes that the run has started.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

function summary({ injected, acknowledged, violations, soak }: Outcome): string {
  const total = [...injected.values()].reduce((sum, count) => sum + count, 0);
  const kinds = [...injected].map(([kind, count]) => `${count} ${kind}`).join(', ');
  const lines = violations.slice(0, VIOLATIONS_SHOWN).map(({ kind, detail }) => `\n  ${kind}: ${detail}`);
  return `${soak ?? `${total} faults (${kinds})`}; ${acknowledged} acknowledged; ${violations.length} violations${lines.join('')}`;
}

async function keepsPromises(service: string, scenario: Scenario): Promise<boolean> {
  const outcome = await runScenario(service, scenario, plan);
  console.log(`${service}, ${scenario.name}: ${summary(outcome)}`);
  return outcome.violations.length === 0;
}

async function catchesPlantedBugs(service: string, scenario: Scenario): Promise<boolean> {
  let caughtAll = true;
  for (const bug of scenario.plantedBugs ?? []) {
    const { violations } = await runScenario(service, scenario, { ...plan, bug });
    const caught = violations.find(({ kind }) => kind === bug.breaks);
    console.log(
      `${service}, ${scenario.name}, planted "${bug.breaks}": ${caught ? `caught: ${caught.detail}` : 'MISSED'}`,
    );
    caughtAll &&= caught !== undefined;
  }
  return caughtAll;
}

console.log(`Seed ${plan.seed}`);
const passes: boolean[] = [];
for (const service of asked ? [asked] : SERVICES) {
  const { scenarios } = (await import(`./${service}/scenarios`)) as { scenarios: Scenario[] };
  for (const scenario of scenarios.filter(({ name }) => name.toLowerCase().includes(filter.toLowerCase()))) {
    passes.push(await (values.planted ? catchesPlantedBugs : keepsPromises)(service, scenario));
  }
}
if (passes.length === 0) console.error(`No scenario is named like "${filter}".`);
process.exit(passes.length > 0 && passes.every(Boolean) ? 0 : 1);
