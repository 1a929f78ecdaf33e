// It stops at quotes and backslashes, so that it can be run over a line of JSON.
const URL_PARTS = /(\b[a-z][a-z\d+]{1,15}:\/\/)([^\s"\\/]*@)?([^\s"\\?]*)(\?[^\s"\\]*)?/gi;

/** Hides the user, password and query of every URL in a text: those are where URLs carry credentials. */
export function redact(text: string): string {
  return text.replace(
    URL_PARTS,
    (_url, scheme: string, credentials: string | undefined, place: string, query: string | undefined) =>
      `${scheme}${credentials ? '***@' : ''}${place}${query ? '?***' : ''}`,
  );
}

/** What went wrong, fit for a log, a page or an answer. */
export function messageOf(error: unknown): string {
  const { message, code } = Object(error) as { message?: string; code?: string };
  // A connection that fails on every address of a host has a code and an empty message.
  return redact(message || code || String(error));
}
