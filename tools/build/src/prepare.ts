import { existsSync, readFileSync } from 'node:fs';

const { bin } = JSON.parse(readFileSync('package.json', 'utf8')) as { bin: Record<string, string> };

// npm prepares a clone not only for an install or a pack, but also for `npx <command>` in it: npm 10 does each time.
const isOnlyRun = process.env.npm_command === 'exec' && Object.values(bin).every((file) => existsSync(file));
if (!isOnlyRun) await import('./main');
