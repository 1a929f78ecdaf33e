import { SERVICES } from '@evenkeel/testing';
import { readFileSync } from 'node:fs';
import { pageOf, withCurrentSettings } from './settings-tables';

test.each(SERVICES)('the settings in docs/%s.md are current (`npm run docs` writes them)', (service) => {
  expect(readFileSync(pageOf(service), 'utf8')).toBe(withCurrentSettings(service));
});
