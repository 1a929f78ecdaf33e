export type { Dashboard } from './dashboard';
