import { integer } from '@evenkeel/config';
import { z } from 'zod';

/** The query fields of a listing. Spread them into its schema. */
export const pageQuery = {
  limit: integer(1, 1000).prefault('100').describe('The most rows to return, up to 1,000.'),
  after: z.string().optional().describe('Where the last page ended, from its Link header.'),
};

/** The `Link` header that leads from the page at `url` to the one that follows `after`. */
export function nextPageLink(url: string, after: string): string {
  const next = new URL(url, 'http://unused');
  next.searchParams.set('after', after);
  return `<${next.pathname}${next.search}>; rel="next"`;
}
