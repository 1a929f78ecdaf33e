import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

export const pageOf = (service: string): string => `docs/${service}.md`;

/** A service's page, with its settings tables as the built service states them. */
export function withCurrentSettings(service: string): string {
  const tables = execFileSync(process.execPath, [`dist/${service}/main.js`, '--help=markdown'], { encoding: 'utf8' });
  const [before, , after] = readFileSync(pageOf(service), 'utf8').split(/<!-- \/?settings -->/);
  if (after === undefined) throw new Error(`${pageOf(service)} has no place marked for its settings.`);
  return `${before}<!-- settings -->\n\n${tables}\n<!-- /settings -->${after}`;
}
