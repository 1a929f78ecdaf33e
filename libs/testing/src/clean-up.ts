import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const chores: (() => unknown)[] = [];

/** Under Jest, what a test starts is cleaned up after that test, and what `beforeAll` starts after its file. */
export function onCleanUp(chore: () => unknown): void {
  chores.push(chore);
}

/** Runs the chores, newest first, until `keep` are left. */
export async function cleanUp(keep = 0): Promise<void> {
  while (chores.length > keep) await chores.pop()!();
}

export function tempDir(): string {
  const path = mkdtempSync(join(tmpdir(), 'evenkeel-'));
  onCleanUp(() => rm(path, { recursive: true, force: true, maxRetries: 3 }));
  return path;
}
