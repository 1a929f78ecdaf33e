import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';

const readJson = (name) => JSON.parse(readFileSync(new URL(name, import.meta.url), 'utf8'));
const { paths } = readJson('tsconfig.base.json').compilerOptions;

export default {
  roots: ['apps', 'libs', 'tools'],
  testMatch: ['**/*.spec.ts'],
  testTimeout: 60_000,
  // Tests mostly wait on other processes, so they share cores well.
  maxWorkers: availableParallelism() + 1,
  testSequencer: '<rootDir>/tools/build/jest-sequencer.js',
  setupFilesAfterEnv: ['<rootDir>/libs/testing/src/jest-setup.ts'],
  moduleNameMapper: Object.fromEntries(
    Object.entries(paths).map(([name, [file]]) => [`^${name}$`, `<rootDir>/${file}`]),
  ),
  transform: {
    '\\.[jt]s$': ['@swc/jest', { ...readJson('.swcrc'), swcrc: false, module: { type: 'commonjs' } }],
    '\\.(lua|sql|html|css)$': '<rootDir>/tools/build/jest-text-transform.js',
  },
  // Nest and some of its packages ship as ES modules only, which Jest cannot require.
  transformIgnorePatterns: ['/node_modules/(?!@nestjs/|(.*/)?(path-to-regexp|cookie)/)'],
};
