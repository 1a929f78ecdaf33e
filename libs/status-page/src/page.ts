import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { PageContent } from './dashboard';

export interface Page {
  headers: Record<string, string>;
  html: string;
}

/** The build puts the browser's bundle beside each service's own. */
const built = (name: string): string => readFileSync(new URL(name, import.meta.url), 'utf8');

const hashSource = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

/** One self-contained document. Its policy runs our script and style alone, and forbids turning text into HTML. */
export function renderPage(content: PageContent): Page {
  const [script, style] = [built('page.js'), built('page.css')];
  const policy = [
    "default-src 'none'",
    `script-src ${hashSource(script)}`,
    `style-src ${hashSource(style)}`,
    "connect-src 'self'",
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ];
  return {
    headers: {
      'content-type': 'text/html; charset=utf-8',
      'content-security-policy': policy.join('; '),
      'x-content-type-options': 'nosniff',
      'cache-control': 'no-cache',
    },
    html: `<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${content.name}</title>
<link rel="icon" href="data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'><path d='M1 5h14l-3 6H9v4H7v-4H4z' fill='%230d8a8a'/></svg>">
<style>${style}</style>
<script id="content" type="application/json">${JSON.stringify(content).replaceAll('<', '\\u003c')}</script>
<script type="module">${script}</script>
<body><noscript>This page needs JavaScript. The same figures are at /stats.</noscript></body>
</html>`,
  };
}
