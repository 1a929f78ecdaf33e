/** Returns a trigger: however often it is pulled in one turn of the event loop, `step` runs once, as that turn ends. */
export function oncePerTurn(step: () => void): () => void {
  let scheduled = false;
  const run = (): void => {
    scheduled = false;
    step();
  };
  return () => {
    if (scheduled) return;
    scheduled = true;
    setImmediate(run);
  };
}
