/** What each service provides, under this token, for `/stats` and `/readyz`. */
export abstract class Status {
  abstract stats(): object | Promise<object>;

  /** A sentence, or `undefined` when ready. */
  abstract whyNotReady(): string | undefined | Promise<string | undefined>;
}
