import { renderPage, type Page, type PageContent } from '@evenkeel/status-page';
import { z } from 'zod';
import type { HotRoutes } from './hot-routes';

/** One document serves both pages, and picks its view by the path. */
export function servePages(hotRoutes: HotRoutes, content: PageContent): void {
  let page: Page | undefined;
  for (const [path, summary] of Object.entries({ '/': 'The status page.', '/docs': 'These routes, as a page.' })) {
    hotRoutes.add({
      path,
      summary,
      tags: ['Operations'],
      query: z.object(),
      handle(_request, response) {
        page ??= renderPage(content);
        response.writeHead(response.statusCode, page.headers).end(page.html);
      },
    });
  }
}
