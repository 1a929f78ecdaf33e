import { transformFile } from '@swc/core';
import { build, type BuildOptions, type Plugin } from 'esbuild';
import { readdir, rm } from 'node:fs/promises';
import { basename } from 'node:path';

/** esbuild alone drops the decorator metadata that Nest injects by. */
const swc: Plugin = {
  name: 'swc',
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      const { code } = await transformFile(path, { sourceMaps: 'inline' });
      return { contents: code, loader: 'js' };
    });
  },
};

async function bundle(name: string, options: BuildOptions): Promise<void> {
  const outdir = `dist/${name}`;
  const { metafile } = await build({
    outdir,
    metafile: true,
    bundle: true,
    // A dynamic import becomes a chunk, so that its packages load only when it is used.
    splitting: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    target: 'node20',
    sourcemap: true,
    sourcesContent: false,
    loader: { '.lua': 'text', '.sql': 'text' },
    plugins: [swc],
    ...options,
  });
  // Emptying the folder first would pull it from under a running service.
  const chunks = (await readdir(outdir)).filter((file) => /-[A-Z\d]{8}\.js/.test(file));
  for (const path of chunks.map((file) => `${outdir}/${file}`)) {
    if (!metafile?.outputs[path]) await rm(path, { force: true });
  }
}

/** Writes `main.js`, and beside it a file for each `*.thread.ts`, for `new Worker()` to start. */
export async function bundleProgram(name: string, root: string): Promise<void> {
  const threads = (await readdir(`${root}/src`, { recursive: true })).filter((file) => file.endsWith('.thread.ts'));
  const entryPoints = ['main.ts', ...threads].map((file) => ({
    in: `${root}/src/${file}`,
    out: basename(file, '.ts'),
  }));
  await bundle(name, { entryPoints, banner: { js: '#!/usr/bin/env node' } });
}

/** A program, and beside it the script and style that its status page inlines. */
export async function bundleService(name: string): Promise<void> {
  await bundleProgram(name, `apps/${name}`);
  const entryPoints = ['libs/status-page/src/browser/page.ts'];
  await build({ entryPoints, outdir: `dist/${name}`, bundle: true, minify: true, format: 'esm', target: 'es2022' });
}

export async function bundleClient(name: string): Promise<void> {
  const entryPoints = ['queue', 'titanic'].map((out) => ({ in: `libs/client/src/${out}/index.ts`, out }));
  await bundle(name, { entryPoints });

  // Loading it takes longer than building a service.
  const { default: ts } = await import('typescript');
  const { options } = ts.parseJsonConfigFileContent({ extends: './tsconfig.base.json' }, ts.sys, process.cwd());
  const declarations = { noEmit: false, noCheck: true, declaration: true, emitDeclarationOnly: true };
  const layout = { rootDir: 'libs', outDir: `dist/${name}/types` };
  ts.createProgram(
    entryPoints.map((entry) => entry.in),
    { ...options, ...declarations, ...layout },
  ).emit(undefined, (file, text) => {
    // Users who resolve modules as Node does need the extension on each relative import.
    ts.sys.writeFile(file, text.replace(/(['"])(\.\.?\/[^'"]+)\1/g, "'$2.js'"));
  });
}
