import { configOption } from './read';
import { nameOf, variableOf, type Command, type Setting } from './setting';

const WIDTH = 100;
const HELP_COLUMN = 32;

interface Row {
  usage: string;
  help: string;
  fallback?: string;
}

function rowOf(name: string, { kind, placeholder, help, fallback }: Setting): Row {
  if (kind === 'section') return { usage: `${name}:`, help: `${help} Config file only.` };
  const usage = kind === 'toggle' ? `--${name}` : `--${name} ${placeholder}`;
  return { usage, help: kind === 'list' ? `${help} Repeatable.` : help, fallback };
}

function groupsOf({ options }: Command): Map<string, Row[]> {
  const groups = new Map<string, Row[]>();
  for (const [key, setting] of Object.entries({ ...options, config: configOption })) {
    const title = setting.group ?? 'General';
    groups.set(title, [...(groups.get(title) ?? []), rowOf(nameOf(key), setting)]);
  }
  return groups;
}

function helpLines({ usage, help, fallback }: Row): string {
  const indent = `\n${' '.repeat(HELP_COLUMN)}`;
  const words = fallback === undefined ? help : `${help} Default: ${fallback}`;
  const lines = words.match(new RegExp(`\\S.{0,${WIDTH - HELP_COLUMN - 1}}(?= |$)|\\S+`, 'g')) ?? [];
  const start = `  ${usage}  `.padEnd(HELP_COLUMN);
  return (start.length > HELP_COLUMN ? start.trimEnd() + indent : start) + lines.join(indent);
}

export function helpText(command: Command): string {
  const groups = groupsOf(command);
  groups
    .get('General')
    ?.push({ usage: '--version', help: 'Print the version.' }, { usage: '--help', help: 'Print this text.' });
  return [
    `${command.name}: ${command.summary}`,
    `Usage: ${command.name} [flags]`,
    `Examples:\n${Object.entries(command.examples)
      .map(([purpose, line]) => `  # ${purpose}\n  ${line}`)
      .join('\n\n')}`,
    ...[...groups].map(([title, rows]) => `${title}:\n${rows.map(helpLines).join('\n')}`),
    `Each flag is also a variable and a line of the config file: --log-level is ${variableOf(command, 'log-level')}\n` +
      'and "log-level:". A flag beats the environment, which beats the file.\n',
  ].join('\n\n');
}

/** The settings as Markdown tables, for the docs. */
export function referenceTable(command: Command): string {
  const line = ({ usage, help, fallback }: Row): string => {
    const cells = [`\`${usage}\``, fallback === undefined ? '' : `\`${fallback}\``, help.replace(/[<*]/g, '\\$&')];
    return `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  };
  return [...groupsOf(command)]
    .map(([title, rows]) => [`| ${title} | Default | Meaning |`, '| --- | --- | --- |', ...rows.map(line)].join('\n'))
    .join('\n\n');
}
