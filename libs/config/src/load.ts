import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { helpText, referenceTable } from './manual';
import { readSettings } from './read';
import type { Command, Options, SettingsOf } from './setting';

export const { version } = createRequire(import.meta.url)('evenkeel/package.json') as { version: string };

function exit(code: number, text: string): never {
  writeFileSync(code === 0 ? process.stdout.fd : process.stderr.fd, text);
  process.exit(code);
}

/** Reads this process's settings. It ends the process after `--help` and `--version`, and with code 2 on a problem. */
export function loadSettings<O extends Options>(command: Command<O>): { settings: SettingsOf<O>; warnings: string[] } {
  const args = process.argv.slice(2);
  if (args.includes('--help=markdown')) exit(0, `${referenceTable(command)}\n`);
  if (args.includes('--help') || args.includes('-h')) exit(0, helpText(command));
  if (args.includes('--version')) exit(0, `${version}\n`);

  const { settings, problems, warnings } = readSettings(command, args, process.env);
  if (settings) return { settings, warnings };
  const lines = problems.map((problem) => `  ${problem.replace(/\p{Cc}/gu, encodeURIComponent)}\n`);
  exit(2, `${command.name} cannot start:\n${lines.join('')}See ${command.name} --help.\n`);
}
