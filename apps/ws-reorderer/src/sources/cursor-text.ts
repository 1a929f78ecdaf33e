import type { Sequence } from '../sequencing/sequence';

export const CURSOR = '{cursor}';

export const withCursor = (text: string, position: Sequence | undefined): string =>
  text.replaceAll(CURSOR, String(position ?? 0));

/** With no position yet, a parameter that is only the cursor is left out: feeds take that to mean "from now". */
export function urlWithCursor(url: string, position: Sequence | undefined): string {
  if (position !== undefined || !url.includes(CURSOR)) return withCursor(url, position);
  return withCursor(url.replace(/(?<=[?&])[^?&=]+=\{cursor\}(&|$)/g, '').replace(/[?&]$/, ''), position);
}
