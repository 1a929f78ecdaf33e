export { Database } from './database';
export { Postgres, type Session } from './postgres';
export type { Reader, Sql } from './sql';
export { openReader } from './sqlite';
