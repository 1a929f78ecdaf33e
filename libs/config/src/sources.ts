import { closest, distance } from 'fastest-levenshtein';
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { parseDocument } from 'yaml';
import { variableOf, type Setting } from './setting';

/** Settings by name, such as `gap-timeout`. */
export type Known = ReadonlyMap<string, Setting>;

export interface Source {
  values: Map<string, unknown>;
  problems: string[];
  /** How a user would find this setting here. */
  label(name: string): string;
}

const canonical = (name: string): string =>
  name
    .trim()
    .replace(/([a-z])([A-Z])/g, '$1-$2')
    .replace(/[_ ]/g, '-')
    .toLowerCase();

function unknown(typed: string, name: string, known: Known, spell: (name: string) => string): string {
  const names = [...known.keys()];
  const nearest = closest(name, names);
  const meant = distance(name, nearest) <= 1 + name.length / 4 ? nearest : names.find((it) => it.includes(name));
  return `${typed}: no such setting${meant ? `. Did you mean ${spell(meant)}?` : ''}`;
}

export function fromFlags(args: string[], known: Known): Source {
  const source: Source = { values: new Map(), problems: [], label: (name) => `--${name}` };
  const { tokens } = parseArgs({ args, strict: false, tokens: true });

  for (let token = tokens.shift(); token; token = tokens.shift()) {
    if (token.kind === 'option-terminator') continue;
    if (token.kind === 'positional') {
      source.problems.push(`argument ${token.index + 1} follows no flag. Put a value that holds spaces in quotes`);
      continue;
    }
    let value = token.value;
    // Whatever follows a flag is its value, unless it is another long flag: `--start -1` and `--sparse false` work.
    const following = args[token.index + 1];
    const takesFollowing = value === undefined && following !== undefined && !following.startsWith('--');
    if (takesFollowing) value = following;
    while (tokens[0] && tokens[0].index <= token.index + Number(takesFollowing)) tokens.shift();

    const typed = args[token.index]!.split('=')[0]!;
    const name = canonical(typed.replace(/^-+/, ''));
    const kind = typed.startsWith('--') ? known.get(name)?.kind : undefined;
    if (!kind) source.problems.push(unknown(typed, name, known, (it) => source.label(it)));
    else if (kind === 'section') source.problems.push(`${typed}: only the config file can set this`);
    else if (kind === 'toggle') source.values.set(name, value ?? 'true');
    else if (value === undefined) source.problems.push(`${typed}: needs a value`);
    else if (kind === 'list') source.values.set(name, [...((source.values.get(name) ?? []) as string[]), value]);
    else source.values.set(name, value);
  }
  return source;
}

/** Its problems are only warnings, since Kubernetes injects variables such as `RATES_PROXY_PORT`. */
export function fromEnvironment(env: NodeJS.ProcessEnv, envPrefix: string, known: Known): Source {
  const source: Source = { values: new Map(), problems: [], label: (name) => variableOf({ envPrefix }, name) };

  for (const [variable, raw = ''] of Object.entries(env)) {
    // `docker run --env-file` passes on a .env file's quotes and carriage returns.
    const value = raw.trim().replace(/^"([^"]*)"$|^'([^']*)'$/, '$1$2');
    if (!variable.startsWith(envPrefix) || value === '') continue;
    const name = canonical(variable.slice(envPrefix.length));
    const kind = known.get(name)?.kind;
    if (!kind) source.problems.push(unknown(variable, name, known, (it) => source.label(it)));
    else if (kind === 'section') source.problems.push(`${variable}: only the config file can set this`);
    else source.values.set(name, kind === 'list' ? value.split(/[\r\n]+/) : value);
  }
  return source;
}

// YAML reads JSON, but not the comments that editors allow in it.
const STRING_OR_COMMENT = /("(?:[^"\\]|\\.)*")|\/\/.*|\/\*[^]*?\*\//g;

function readMapping(path: string): object {
  const text = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  const yaml = /\.jsonc?$/i.test(path) ? text.replace(STRING_OR_COMMENT, '$1') : text;
  // The failsafe schema keeps every scalar as text, so a 19-digit number or a token such as 0123 stays whole.
  const document = parseDocument(yaml, { schema: 'failsafe', customTags: ['null'], merge: true });
  // The first line of the message only: the rest quotes the file, which may hold secrets.
  if (document.errors[0]) throw new Error(document.errors[0].message.split(':\n')[0]);
  const mapping: unknown = document.toJS() ?? {};
  if (typeof mapping !== 'object' || Array.isArray(mapping)) throw new Error('expected lines of "name: value"');
  return mapping as object;
}

export function fromFile(path: string | undefined, known: Known): Source {
  const source: Source = { values: new Map(), problems: [], label: (name) => `${name} in ${path}` };
  if (path === undefined) return source;

  try {
    for (const [typed, value] of Object.entries(readMapping(path))) {
      const name = canonical(typed).replace(/^--/, '');
      const kind = known.get(name)?.kind;
      if (!kind) source.problems.push(unknown(source.label(typed), name, known, String));
      else if (source.values.has(name)) source.problems.push(`${source.label(typed)}: set twice`);
      else if (value !== null && value !== '') source.values.set(name, kind === 'list' ? [value].flat() : value);
    }
  } catch (error) {
    source.problems.push(`--config: cannot read ${path} as YAML or JSON: ${(error as Error).message}`);
  }
  return source;
}
