export type { Dashboard, PageContent } from './dashboard';
export { renderPage, type Page } from './page';
