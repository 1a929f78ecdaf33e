export { Database, type DatabaseOptions } from './database';
export type { Sql } from './sql';
export { openReader, type Reader } from './sqlite';
