import { inspect } from 'node:util';

interface Entry extends Record<string, unknown> {
  level: string;
  time: string;
  msg: string;
}

/** Turns a JSON log line into one for a terminal. `inspect` escapes any control characters in users' text. */
export function readableLine(json: string): string {
  const { level, time, msg, service, ...fields } = JSON.parse(json) as Entry;
  const details = Object.entries(fields).map(
    ([name, value]) => ` ${name}=${inspect(value, { breakLength: Infinity, compact: true })}`,
  );
  const clock = new Date(time).toTimeString().slice(0, 8);
  return `${clock} ${level.padEnd(5)} ${String(service)}: ${msg}${details.join('')}\n`;
}
