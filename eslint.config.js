import js from '@eslint/js';
import nx from '@nx/eslint-plugin';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

const boundaries = (appsAndLibsMayUse) => [
  'error',
  {
    depConstraints: [
      { sourceTag: 'app', onlyDependOnLibsWithTags: appsAndLibsMayUse },
      { sourceTag: 'lib', onlyDependOnLibsWithTags: appsAndLibsMayUse },
      { sourceTag: 'testing', onlyDependOnLibsWithTags: ['lib'] },
      { sourceTag: 'tool', onlyDependOnLibsWithTags: ['lib', 'testing'] },
    ],
  },
];

export default defineConfig(
  { ignores: ['dist', 'data', '.nx'] },
  js.configs.recommended,
  { files: ['**/*.js'], languageOptions: { globals: { URL: 'readonly', process: 'readonly', console: 'readonly' } } },
  {
    files: ['**/*.ts'],
    extends: [ts.configs.recommended],
    plugins: { '@nx': nx },
    rules: { '@nx/enforce-module-boundaries': boundaries(['lib', 'testing']) },
  },
  {
    files: ['**/*.ts'],
    ignores: ['**/*.spec.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  {
    files: ['{apps,libs}/**/*.ts'],
    ignores: ['**/*.spec.ts', '**/*.fixture.ts'],
    rules: { '@nx/enforce-module-boundaries': boundaries(['lib']) },
  },
  {
    files: ['**/*.ts'],
    ignores: ['libs/database/**'],
    rules: { 'no-restricted-imports': ['error', { name: 'sqlite3', message: 'Only libs/database names the driver.' }] },
  },
);
