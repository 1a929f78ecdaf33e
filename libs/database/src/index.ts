export { Database, type DatabaseOptions } from './database';
export { Postgres, type Session } from './postgres';
export type { Sql } from './sql';
export { openReader, type Reader } from './sqlite';
