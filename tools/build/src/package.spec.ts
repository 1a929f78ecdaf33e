import { Child, tempDir } from '@evenkeel/testing';
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const project = tempDir();
const installed = join(project, 'node_modules/evenkeel');

// Outside the checkout, with only the files and dependencies that package.json declares.
beforeAll(() => {
  for (const file of ['package.json', ...manifest.files]) cpSync(file, join(installed, file), { recursive: true });
  for (const name of [...Object.keys(manifest.dependencies), '@types/node']) {
    const link = join(project, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(resolve('node_modules', name), link);
  }
});

async function node(...args) {
  const child = new Child(process.execPath, args, { cwd: project });
  return [await child.exited, child.stdout + child.stderr];
}

/** A flag for node that prints, as the process ends, which of the two native modules it has loaded. */
const NAME_NATIVE_MODULES = `--import=data:text/javascript,process.on('exit', () => {
  const loaded = process.report.getReport().sharedObjects.join();
  console.log(['sqlite3', 'zeromq'].filter((name) => loaded.includes('node_modules/' + name)).join());
})`;

test.each([
  ['evenkeel', /^zeromq$/],
  ['ws-reorderer', /^(sqlite3)?$/],
  ['queue-processor', /^(sqlite3)?$/],
  ['titanic-manager', /zeromq/],
  ['rates-proxy', /^(sqlite3)?$/],
  ['one-frame-mock', /^$/],
])('%s runs, and loads no native module that it does not use', async (bin, nativeModules) => {
  const [code, output] = await node(NAME_NATIVE_MODULES, join(installed, manifest.bin[bin]), '--version');
  expect([code, ...output.split('\n')]).toEqual([0, manifest.version, expect.stringMatching(nativeModules), '']);
});

test.each([
  ['queue', ''],
  ['titanic', 'zeromq'],
])('evenkeel/%s can be imported and required', async (client, nativeModules) => {
  const program = `import('evenkeel/${client}').then((it) => console.log(it === require('evenkeel/${client}')))`;
  expect(await node('--no-warnings', NAME_NATIVE_MODULES, '-e', program)).toEqual([0, `true\n${nativeModules}\n`]);
});

test('the clients come with their types', async () => {
  writeFileSync(
    join(project, 'use.mts'),
    `import { Producer } from 'evenkeel/queue';
     import { TitanicClient } from 'evenkeel/titanic';
     const queued: boolean = await new Producer().send('orders', 'hello');
     const stored: boolean = await new TitanicClient().send('echo', 'hello');`,
  );
  const flags = '--noEmit --strict --module nodenext --target es2023 --types node'.split(' ');
  const [, errors] = await node(resolve('node_modules/typescript/bin/tsc'), ...flags, 'use.mts');
  expect(errors.match(/^\S+: error TS\d+/gm)).toEqual(['use.mts(3,12): error TS2322', 'use.mts(4,12): error TS2322']);
});

test.each([
  ['exec', 'package.json', false],
  ['exec', 'missing.js', true],
  ['install', 'package.json', true],
])('prepared by npm %s, with its command at %s, a clone is built: %s', async (command, file, builds) => {
  const cwd = tempDir();
  writeFileSync(join(cwd, 'package.json'), JSON.stringify({ bin: { command: file } }));
  // A build shows itself by refusing the name.
  const args = [resolve('tools/build/src/prepare.ts'), 'nothing'];
  const child = new Child(resolve('node_modules/.bin/tsx'), args, { cwd, env: { npm_command: command } });
  const code = await child.exited;
  expect([code, child.stderr.includes('no "nothing" to build')]).toEqual([Number(builds), builds]);
});
