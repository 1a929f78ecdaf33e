import { readSettings } from '@evenkeel/config';
import { command } from './settings';
import { urlWithCursor } from './sources/cursor-text';

const read = (line) => readSettings(command, line.split(' ').filter(Boolean));

test.each([
  ['', '--source is needed'],
  ['--source http://a', 'ws:// or wss://'],
  ['--source ws://a/#x', 'cannot hold #'],
  ['--source ws://a --key k --start 5', '--start is one position'],
  ['--source ws://a?from={cursor} --key k', '{cursor} is one position'],
  ['--source ws://a --subscribe {"from":{cursor}} --key k', '{cursor} is one position'],
  ['--source ws://a --source-header Sec-WebSocket-Protocol:a/b=', 'Sec-WebSocket-Protocol'],
  ['--source ws://a --target-header Sec-WebSocket-Protocol:a,a', 'Sec-WebSocket-Protocol'],
  ['--source ws://a --sparse --previous p', 'choose one'],
  ['--source ws://a --sequence a..b', 'dotted path'],
  ['--source ws://a --only feed', 'feed=book'],
  ['--source ws://a --target ws://b --target ws://c', 'give one'],
  ['--source ws://a --target redis://b', '--stream is needed'],
  ['--source ws://a --stream s', '--stream needs'],
  ['--source ws://a --target redis://b --stream s --unsequenced forward', 'only numbered'],
  ['--source ws://a --target redis://b --stream a}b --redis-cluster', 'one hash tag'],
])('refuses "%s"', (line, problem) => expect(read(line).problems).toEqual([expect.stringContaining(problem)]));

test('reads paths, matches and words as people write them', () => {
  const line =
    '--source WS://a --sequence $.data[0].seq --only type=match,"last_match" --start AUTO --gap-timeout Never';
  expect(read(line).settings).toMatchObject({
    sequence: ['data', '0', 'seq'],
    only: [{ path: ['type'], values: ['match', 'last_match'] }],
    start: 'auto',
    gapTimeoutMs: Infinity,
  });
});

test.each([
  ['ws://a/?cursor={cursor}', 10n ** 19n, 'ws://a/?cursor=10000000000000000000'],
  ['ws://a/?cursor={cursor}', undefined, 'ws://a/'],
  ['ws://a/?x=1&cursor={cursor}&y=2', undefined, 'ws://a/?x=1&y=2'],
  ['ws://a/after/{cursor}', undefined, 'ws://a/after/0'],
])('%s at %s is %s', (url, position, expected) => expect(urlWithCursor(url, position)).toBe(expected));
