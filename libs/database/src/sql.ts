import type { QueryRunner } from 'typeorm';

/** Runs one statement and returns its rows. Each call is a trip to the thread pool, so use few, set-based ones. */
export type Sql = <Row = never>(statement: string, parameters?: unknown[]) => Promise<Row[]>;

export function sqlOf(runner: QueryRunner): Sql {
  // TypeORM drops the RETURNING rows of a SQLite statement that starts with INSERT, UPDATE or DELETE: hence the space.
  return (statement, parameters) => runner.query(` ${statement}`, parameters);
}
