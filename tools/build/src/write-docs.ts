import { SERVICES } from '@evenkeel/testing';
import { writeFileSync } from 'node:fs';
import { pageOf, withCurrentSettings } from './settings-tables';

for (const service of SERVICES) writeFileSync(pageOf(service), withCurrentSettings(service));
