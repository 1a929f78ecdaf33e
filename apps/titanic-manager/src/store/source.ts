import { join } from 'node:path';
import type { Settings } from '../settings';
import { PostgresStore } from './postgres-store';
import { SqliteStore } from './sqlite-store';
import type { Store } from './store';

export type Source = { path: string } | { url: string };

export const sourceOf = ({ databaseUrl, dataDir }: Settings): Source =>
  databaseUrl ? { url: databaseUrl } : { path: join(dataDir, 'titanic.db') };

export const openStore = (source: Source): Promise<Store> =>
  'url' in source ? PostgresStore.open(source.url) : SqliteStore.open(source.path);
