import { bundleClient, bundleProgram, bundleService } from './bundle';

const builds: Record<string, (name: string) => Promise<void>> = {
  evenkeel: (name) => bundleProgram(name, 'tools/demo'),
  'ws-reorderer': bundleService,
  'queue-processor': bundleService,
  'titanic-manager': bundleService,
  'rates-proxy': bundleService,
  'one-frame-mock': (name) => bundleProgram(name, `tools/${name}`),
  client: bundleClient,
};

const asked = process.argv.slice(2);
for (const name of asked.length > 0 ? asked : Object.keys(builds)) {
  const build = builds[name];
  if (!build) throw new Error(`There is no "${name}" to build. Choose from: ${Object.keys(builds).join(', ')}.`);
  await build(name);
}
