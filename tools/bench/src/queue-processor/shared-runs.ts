import type { Contender } from '../workload';

/** For a run too slow to repeat: every round is given the figure of the first, with a note that says so. */
export function once(contender: Contender): Contender {
  let first: ReturnType<Contender['run']> | undefined;
  const run = async (): ReturnType<Contender['run']> => {
    const outcome = await (first ??= contender.run());
    if (typeof outcome === 'number') return { value: outcome, note: 'one run' };
    return { ...outcome, note: `one run: ${outcome.note}` };
  };
  return { ...contender, run };
}

/** Lets several rows read one slow run. Each reader's nth call gets the nth run, made by whoever needs it first. */
export function sharedRuns<Result>(run: () => Promise<Result>): () => () => Promise<Result> {
  const runs: Promise<Result>[] = [];
  return () => {
    let round = 0;
    return () => (runs[round++] ??= run());
  };
}
