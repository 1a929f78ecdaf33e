import { cleanUp } from '@evenkeel/testing';
import type { Contender, Workload } from './workload';

export interface Result {
  values: number[];
  note?: string;
  failed?: boolean;
}

async function runOnce(contender: Contender, result: Result): Promise<void> {
  const missing = contender.needs?.find((program) => !program.find());
  if (missing) {
    result.note = `needs ${missing.name}: apt-get install ${missing.apt}, or brew install ${missing.brew}`;
    return;
  }
  try {
    const outcome = await contender.run();
    const { value, note } = typeof outcome === 'number' ? { value: outcome, note: undefined } : outcome;
    result.values.push(value);
    result.note = note;
  } catch (error) {
    console.error(error);
    Object.assign(result, { values: [], failed: true, note: `FAILED: ${(error as Error).message.split('\n')[0]}` });
  } finally {
    await cleanUp();
  }
}

/** The contenders take turns, so that a slow minute of the machine falls on all of them. */
export async function measure(workload: Workload, rounds: number): Promise<Map<Contender, Result>> {
  const contenders = [...workload.ours, ...(workload.peers ?? []), ...(workload.others ?? [])];
  const results = new Map(contenders.map((contender): [Contender, Result] => [contender, { values: [] }]));
  for (let round = 0; round < rounds; round++) {
    for (const [contender, result] of results) if (!result.failed) await runOnce(contender, result);
  }
  return results;
}
