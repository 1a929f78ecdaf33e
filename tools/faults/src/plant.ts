import { onCleanUp } from '@evenkeel/testing';
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { PlantedBug } from './scenario';

/** Copies a built service with a bug in it, and returns the copy's name. It stays in dist, to find its packages. */
export function plant(bin: string, { breaks, find, replace }: PlantedBug): string {
  const copy = `.planted-${bin}-${process.pid}`;
  cpSync(`dist/${bin}`, `dist/${copy}`, { recursive: true });
  onCleanUp(() => rmSync(`dist/${copy}`, { recursive: true }));

  for (const file of readdirSync(`dist/${copy}`).filter((name) => name.endsWith('.js'))) {
    const code = readFileSync(`dist/${copy}/${file}`, 'utf8');
    const edited = code.replace(find, replace);
    if (edited === code) continue;
    writeFileSync(`dist/${copy}/${file}`, edited);
    return copy;
  }
  throw new Error(`Cannot plant the "${breaks}" bug: the built ${bin} no longer holds ${String(find)}`);
}
