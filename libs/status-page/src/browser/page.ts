import type { PageContent } from '../dashboard';
import { call, poll } from './api';
import { element, setText } from './element';
import { routesView } from './routes-view';
import { statusView } from './status-view';
import './page.css';

const READINESS_EVERY_MS = 2000;

const { name, summary, dashboard } = JSON.parse(document.getElementById('content')!.textContent) as PageContent;
const isDocs = location.pathname.endsWith('/docs');

const link = (href: string, text: string, isHere: boolean): HTMLElement =>
  element('a', { href, ariaCurrent: isHere ? 'page' : null }, text);

const state = element('span', { className: 'state' });
const banner = element('p', { className: 'banner', role: 'alert' });
const main = element('main', {}, banner);
document.body.append(
  element(
    'header',
    {},
    element('div', {}, element('h1', {}, name), state, element('p', {}, summary)),
    element('nav', {}, link('./', 'Status', !isDocs), link('docs', 'API', isDocs)),
  ),
  main,
);

void poll(READINESS_EVERY_MS, async () => {
  const reason = await call('/readyz').then(
    () => '',
    (error: Error) => error.message,
  );
  setText(banner, reason);
  setText(state, reason ? 'not ready' : 'ready');
  state.classList.toggle('error', reason !== '');
});

main.append(...(isDocs ? await routesView() : statusView(dashboard)));
