// Installs what is missing, then builds. It is JavaScript because it runs before any compiler is installed.
import { spawnSync } from 'node:child_process';

const npm = (args, stdio) => spawnSync(`npm ${args}`, { shell: true, stdio }).status ?? 1;

if (npm('ls --include=dev', 'ignore') === 0) process.exit(npm('run --silent build', 'inherit'));

console.error('Installing the dependencies. Where sqlite3 has to be compiled, that takes about two minutes.');
// Its `prepare` step builds.
process.exit(npm('ci --include=dev --loglevel=error', 'inherit'));
