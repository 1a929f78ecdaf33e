import { Child, describeWith, REDIS, SERVICES } from '@evenkeel/testing';
import { FAKETIME } from './instance';

// The rig needs /proc, prlimit and LD_PRELOAD.
(process.platform === 'linux' ? describe : describe.skip)('on Linux', () =>
  describeWith([FAKETIME, REDIS], 'a short seeded fault run', () => {
    test.each(SERVICES)(
      '%s keeps its promises',
      async (service) => {
        const { scenarios } = await import(`./${service}/scenarios`);
        const args = [service, scenarios[0].name, '--seed', 1, '--faults', 8];
        const run = new Child(process.execPath, ['--import', 'tsx', 'tools/faults/src/main.ts', ...args]);
        expect([await run.exited, run.stdout + run.stderr]).toEqual([
          0,
          expect.stringMatching(/8 faults .* 0 violations/),
        ]);
      },
      180_000,
    );
  }),
);
