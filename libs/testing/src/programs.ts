import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';

/** A program that tests need and npm cannot install. */
export interface Program {
  name: string;
  find(): string | undefined;
  apt: string;
  brew: string;
}

export function onPath(...names: string[]): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin'];
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).find((path) => existsSync(path));
}

export const REDIS: Program = {
  name: 'Redis',
  find: () => onPath('redis-server', 'valkey-server'),
  apt: 'redis-server',
  brew: 'redis',
};

export const PYZMQ: Program = {
  name: 'Python with pyzmq',
  find: () => ['/usr/bin/python3', 'python3'].find((python) => spawnSync(python, ['-c', 'import zmq']).status === 0),
  apt: 'python3-zmq',
  brew: 'pyzmq',
};

const DEBIAN_POSTGRES = '/usr/lib/postgresql';

/** Found as `postgres`, with `initdb` beside it. Debian keeps them off the PATH. */
export const POSTGRES: Program = {
  name: 'PostgreSQL',
  find: () =>
    onPath('postgres') ??
    (existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES) : [])
      .map((version) => join(DEBIAN_POSTGRES, version, 'bin/postgres'))
      .findLast((path) => existsSync(path)),
  apt: 'postgresql',
  brew: 'postgresql',
};

export const CHROMIUM: Program = {
  name: 'Chromium',
  find: () => onPath('chromium', 'chromium-browser', 'google-chrome'),
  apt: 'chromium',
  brew: 'chromium',
};

function installCommand({ apt, brew }: Program): string[] | undefined {
  if (!onPath('apt-get')) return onPath('brew') ? ['brew', 'install', brew] : undefined;
  const script = `apt-get update; DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ${apt}`;
  const sudo = process.getuid?.() === 0 ? [] : ['sudo', '--non-interactive'];
  // Suites run side by side, and apt allows one caller.
  return ['flock', join(tmpdir(), `evenkeel-install-${process.getuid?.()}.lock`), ...sudo, 'sh', '-c', script];
}

/** The program's path. One that is missing is installed first, and the error says why when that cannot be done. */
export function programPath(program: Program): string {
  const found = program.find();
  if (found) return found;

  const [command, ...args] = installCommand(program) ?? [];
  if (!command) throw new Error(`${program.name} is missing, and there is no apt-get or brew to install it with`);
  process.stderr.write(`${program.name} is missing. Installing it: ${args.at(-1)}\n`);
  const { stderr } = spawnSync(command, args, { encoding: 'utf8', stdio: ['ignore', 'ignore', 'pipe'] });
  const installed = program.find();
  if (installed) return installed;
  throw new Error(`${program.name} is missing, and could not be installed (${stderr?.trim().split('\n').at(-1)})`);
}

/** A `describe` that needs programs. Without them it is skipped by name and with the reason; in CI it fails. */
export function describeWith(programs: Program | Program[], title: string, suite: () => void): void {
  try {
    [programs].flat().forEach(programPath);
  } catch (error) {
    if (process.env.CI === 'true') throw error;
    process.stderr.write(`Skipping "${title}": ${(error as Error).message}.\n`);
    return describe.skip(title, suite);
  }
  describe(title, suite);
}
