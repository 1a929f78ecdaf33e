/** What a service's status page shows. It is plain data, since it is sent to the browser. */
export interface Dashboard {
  tiles: Tile[];
  tables: Table[];
  forms?: Form[];
}

/** `rate` is a counter's growth per second, `duration` takes milliseconds, and `time` an ISO instant or epoch ms. */
export type Format = 'text' | 'count' | 'rate' | 'duration' | 'bytes' | 'time' | 'badge';

export interface Field {
  label: string;
  /** Dotted, such as `delayMs.p99`. */
  path: string;
  format?: Format;
}

/** A value of `/stats`. */
export interface Tile extends Field {
  /** Draws the last minutes of it. */
  chart?: boolean;
  /** The path of its limit, which makes it a meter. */
  of?: string;
  /** Stands out while it is above zero. */
  alarming?: boolean;
}

/** A call to the service. `{path}` in the URL stands for that field of the row or form, escaped. */
export interface Action {
  label: string;
  method: 'POST' | 'PATCH' | 'DELETE';
  url: string;
  json?: unknown;
  /** Asked first. */
  confirm?: string;
}

export interface Table {
  title: string;
  /** Answers with a JSON array of rows, or has one at `rowsPath`. Polled, so it must be cheap and change nothing. */
  url: string;
  rowsPath?: string;
  /** Said when there are no rows. */
  empty: string;
  columns: Field[];
  /** Offered on each row, or on those whose field at `when.path` is one of `when.is`. */
  rowActions?: (Action & { when?: { path: string; is: unknown[] } })[];
  actions?: Action[];
  /** A chart of the chosen row, from a URL that answers with an array. Fields stand in it as in an action's. */
  history?: { title: string; url: string; timePath: string; valuePath: string };
}

export interface Form extends Action {
  title: string;
  fields: { name: string; label: string; initial?: string }[];
  /** The field that is sent as the body, as plain text. */
  bodyField: string;
}

/** All that the page knows before its first call. It is served without a token, so it holds no data. */
export interface PageContent {
  name: string;
  summary: string;
  dashboard: Dashboard;
}
