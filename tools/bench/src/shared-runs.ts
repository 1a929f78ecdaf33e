/** Lets several rows read one slow run. Each reader's nth call gets the nth run, made by whoever needs it first. */
export function sharedRuns<Result>(run: () => Promise<Result>): () => () => Promise<Result> {
  const runs: Promise<Result>[] = [];
  return () => {
    let round = 0;
    return () => (runs[round++] ??= run());
  };
}
