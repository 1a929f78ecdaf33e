import { cpus } from 'node:os';
import { SERVICES } from '@evenkeel/testing';
import { parseArgs } from 'node:util';
import { measure } from './measure';
import { HEADER, report } from './report';
import type { Workload } from './workload';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: 'string', default: '3' } },
});
const [asked, filter = ''] = positionals;
const rounds = Number(values.rounds);
if ((asked && !SERVICES.includes(asked)) || !(rounds >= 1)) {
  console.error(`Usage: npm run bench -- [${SERVICES.join('|')}] [part of a workload's name] [--rounds N]`);
  process.exit(2);
}
// Ending through exit() kills the processes that the run has started.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

console.log(`${cpus().length} × ${cpus()[0]?.model}, Node ${process.version}, ${rounds} rounds`);
let failed = false;
for (const service of asked ? [asked] : SERVICES) {
  const { workloads } = (await import(`./${service}/workloads`)) as { workloads: Workload[] };
  console.log(`\n## ${service}\n\n${HEADER}`);
  for (const workload of workloads.filter(({ name }) => name.toLowerCase().includes(filter.toLowerCase()))) {
    const results = await measure(workload, rounds);
    console.log(report(workload, results));
    failed ||= [...results.values()].some((result) => result.failed);
  }
}
process.exit(failed ? 1 : 0);
