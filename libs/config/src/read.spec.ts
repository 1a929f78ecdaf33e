import { tempDir } from '@evenkeel/testing';
import { writeFileSync } from 'node:fs';
import { z } from 'zod';
import { group, integer, list, option, readSettings, section, text, timeout, toggle } from '.';
import { helpText } from './manual';

const command = {
  name: 'test',
  summary: 'Tests.',
  envPrefix: 'TEST_',
  examples: { 'Wait longer': 'test --gap-timeout 1m' },
  options: {
    ...group('Order', {
      gapTimeoutMs: option(timeout, 'How long to wait.', '10s'),
      start: option(integer(-1), 'Where to start.'),
      sparse: toggle('Allow holes.'),
    }),
    token: option(text(), 'A secret.'),
    subscribe: list(text(), 'What to send.'),
    key: list(text(), 'What to order by.', { commas: true }),
    queues: section(z.record(z.string(), z.strictObject({ concurrency: integer(1) })), 'Per queue.'),
  },
  check: ({ sparse, start }) => (sparse && start === 7 ? ['--sparse and --start 7 do not go together'] : []),
};

function file(content, name = 'config.yaml') {
  const path = `${tempDir()}/${name}`;
  writeFileSync(path, content);
  return path;
}

const read = (args, env) => readSettings(command, args, env);

test('a flag beats the environment, which beats the file, which beats the default', () => {
  const config = ['--config', file('gap-timeout: 1s')];
  const gapOf = (args, env) => read(args, env).settings.gapTimeoutMs;
  expect(gapOf([...config, '--gap-timeout=3s'], { TEST_GAP_TIMEOUT: '2s' })).toBe(3000);
  expect(gapOf(config, { TEST_GAP_TIMEOUT: '2s' })).toBe(2000);
  expect(gapOf([], { TEST_GAP_TIMEOUT: '', TEST_CONFIG: config[1] })).toBe(1000);
  expect(gapOf([])).toBe(10_000);
});

test('reads negative values, toggles and lists from flags', () => {
  const args = [
    '--start',
    '-12',
    '--start',
    '-1',
    '--sparse',
    '--subscribe',
    '{"a":1,"b":2}',
    '--key',
    'a, b',
    '--Key',
    'c',
  ];
  expect(read(args).settings).toMatchObject({
    start: -1,
    sparse: true,
    subscribe: ['{"a":1,"b":2}'],
    key: ['a', 'b', 'c'],
  });
  expect(read(['--sparse', 'false'], { TEST_SPARSE: 'yes' }).settings.sparse).toBe(false);
});

test('reads variables as a .env file leaves them, and only warns of unknown ones', () => {
  const env = { TEST_GAP_TIMEOUT: '"5 s"\r', TEST_SUBSCRIBE: `'{"a":1}\n{"b":2}'`, TEST_PROXY_PORT: 'tcp://x' };
  expect(read([], env)).toMatchObject({
    settings: { gapTimeoutMs: 5000, subscribe: ['{"a":1}', '{"b":2}'] },
    warnings: ['TEST_PROXY_PORT: no such setting'],
  });
});

test.each([
  ['YAML', 'gap-timeout: 2s\ntoken: 0123\nkey: a\nqueues:\n  q: { concurrency: 3 }\nstart:\n'],
  [
    'a byte-order mark, CRLF and comments',
    '\ufeff# mine\r\ngap_timeout: 2s # short\r\nToken: 0123\r\nkey: [a]\r\nqueues:\r\n  q:\r\n    concurrency: 3\r\n',
  ],
  [
    'JSON with tabs',
    '{\n\t"gapTimeout": "2s",\n\t"token": "0123", "key": ["a"], "start": null,\n\t"queues": {"q": {"concurrency": 3}}\n}',
  ],
])('reads a file in %s', (_form, content) => {
  expect(read(['--config', file(content)]).settings).toEqual({
    gapTimeoutMs: 2000,
    token: '0123',
    key: ['a'],
    queues: { q: { concurrency: 3 } },
    sparse: false,
    subscribe: [],
  });
});

test('a JSON file may have comments', () => {
  const path = file('// mine\n{"token": "ws://a/*b*/", /* no gap */ "start": 1, // first\n}', 'config.json');
  expect(read(['--config', path]).settings).toMatchObject({ token: 'ws://a/*b*/', start: 1 });
});

test('lists every problem by name and place, with suggestions and without values', () => {
  const path = file('tokn: secret\nqueues: { q: { concurrency: none } }');
  const args = ['secret', '--gap-timout', '1s', '--config', path, '--start', 'x', '--token'];
  const { settings, problems } = read(args, { TEST_GAP_TIMEOUT: '10' });
  expect(settings).toBeUndefined();
  expect(problems).toEqual([
    'argument 1 follows no flag. Put a value that holds spaces in quotes',
    '--gap-timout: no such setting. Did you mean --gap-timeout?',
    '--token: needs a value',
    `tokn in ${path}: no such setting. Did you mean token?`,
    expect.stringMatching(/^TEST_GAP_TIMEOUT: expected a duration with a unit/),
    '--start: expected a whole number of -1 or more',
    `queues in ${path} at q.concurrency: expected a whole number of 1 or more`,
  ]);
});

test('a broken file is named with its line, and not quoted', () => {
  const [problem] = read(['--config', file('token: secret\ntoken: secret\n')]).problems;
  expect(problem).toMatch(/^--config: cannot read .* at line 2, column 1$/);
});

test('checks settings against each other', () => {
  expect(read(['--sparse', '--start', '7']).problems).toEqual(['--sparse and --start 7 do not go together']);
});

test('the help is grouped, with examples and defaults', () => {
  expect(helpText(command)).toContain('  # Wait longer\n  test --gap-timeout 1m');
  expect(helpText(command)).toMatch(/Order:\n {2}--gap-timeout DURATION +How long to wait\. Default: 10s\n/);
});
