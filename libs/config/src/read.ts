import { nameOf, option, type Command, type Options, type Setting, type SettingsOf } from './setting';
import { fromEnvironment, fromFile, fromFlags } from './sources';
import { text } from './values';

export const configOption = option(text('FILE'), 'A YAML or JSON file of settings, named as the flags are.');

export interface Reading<O extends Options> {
  /** Absent when there are problems. */
  settings?: SettingsOf<O>;
  problems: string[];
  warnings: string[];
}

function splitCommas(setting: Setting, given: unknown): unknown {
  if (!setting.commas || !Array.isArray(given)) return given;
  return given.flatMap((it: unknown) => (typeof it === 'string' ? it.split(',').filter((part) => part.trim()) : it));
}

/** A flag beats the environment, which beats the file. */
export function readSettings<O extends Options>(
  command: Command<O>,
  args: string[],
  env: NodeJS.ProcessEnv = {},
): Reading<O> {
  const known = new Map(Object.entries(command.options).map(([key, setting]) => [nameOf(key), setting]));
  const withConfig = new Map([...known, ['config', configOption]]);
  const flags = fromFlags(args, withConfig);
  const environment = fromEnvironment(env, command.envPrefix, withConfig);
  const file = fromFile((flags.values.get('config') ?? environment.values.get('config')) as string | undefined, known);

  const problems = [...flags.problems, ...file.problems];
  const values: Record<string, unknown> = {};
  let allValid = true;
  for (const [key, setting] of Object.entries(command.options)) {
    const name = nameOf(key);
    const source = [flags, environment, file].find((it) => it.values.has(name)) ?? flags;
    const { data, error } = setting.schema.safeParse(splitCommas(setting, source.values.get(name)));
    values[key] = data;
    for (const { path, message } of error?.issues ?? []) {
      const place = setting.kind === 'section' && path.length > 0 ? ` at ${path.join('.')}` : '';
      problems.push(`${source.label(name)}${place}: ${message}`);
      allValid = false;
    }
  }
  const settings = values as SettingsOf<O>;
  if (allValid) problems.push(...(command.check?.(settings) ?? []));
  return { settings: problems.length === 0 ? settings : undefined, problems, warnings: environment.problems };
}
