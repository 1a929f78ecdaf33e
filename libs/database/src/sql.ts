/** Runs one statement and returns its rows. Each call is a trip to the thread pool, so use few, set-based ones. */
export type Sql = <Row = never>(statement: string, parameters?: unknown[]) => Promise<Row[]>;

export interface Reader {
  sql: Sql;
  close(): Promise<void>;
}
