import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Rig } from './rig';

const SAMPLES_PER_QUARTER = 30;
const TOLERANCE = 1.1;
const SLACK_MIB = 8;

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

const diskMiB = (folder: string): number =>
  sum(
    readdirSync(folder, { recursive: true, encoding: 'utf8' }).map(
      (name) => statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0,
    ),
  ) /
  2 ** 20;

/** Watches memory and disk under steady load. Flat means that the last quarter's peak is close to the second's. */
export async function soak(rig: Rig, durationMs: number): Promise<string> {
  const gauges = {
    memory: (): number => sum(rig.instances.map((it) => it.service.residentMiB())),
    disk: (): number => sum(rig.instances.map((it) => diskMiB(it.dataDir))),
  };
  const watches = Object.entries(gauges).map(([name, read]) => ({ name, read, peaks: [0, 0, 0, 0] }));
  for (let sample = 0; sample < 4 * SAMPLES_PER_QUARTER; sample++) {
    await sleep(durationMs / 4 / SAMPLES_PER_QUARTER);
    const quarter = Math.floor(sample / SAMPLES_PER_QUARTER);
    for (const { read, peaks } of watches) peaks[quarter] = Math.max(peaks[quarter]!, read());
  }
  return watches
    .map(({ name, peaks }) => {
      const summary = `${name} peaks by quarter: ${peaks.map(Math.round).join(', ')} MiB`;
      if (peaks[3]! > peaks[1]! * TOLERANCE + SLACK_MIB) rig.violation('memory', summary);
      return summary;
    })
    .join('; ');
}
