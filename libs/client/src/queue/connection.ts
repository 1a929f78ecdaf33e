export interface ConnectionOptions {
  /** Where the service is. The default is `http://127.0.0.1:4000`. */
  url?: string;
  /** Its `--api-token`. */
  token?: string;
}

/** A call failed. `status` is the service's answer, or `undefined` when there was none. */
export class QueueError extends Error {
  override readonly name = 'QueueError';

  constructor(
    message: string,
    readonly status?: number,
    options?: { cause?: unknown },
  ) {
    super(message, options);
  }
}

/** Longer than any poll. */
const TIMEOUT_MS = 60_000;

/** Posts JSON text and returns the parsed answer. Every failure is a `QueueError`. */
export async function post<Answer>(
  { url = 'http://127.0.0.1:4000', token }: ConnectionOptions,
  path: string,
  body: string,
  call = new AbortController(),
): Promise<Answer> {
  const timer = setTimeout(() => call.abort(new Error(`no answer in ${TIMEOUT_MS} ms`)), TIMEOUT_MS);
  try {
    const response = await fetch(url.replace(/\/*$/, path), {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) },
      body,
      signal: call.signal,
    });
    if (response.ok) return (await response.json()) as Answer;
    const problem = (await response.json().catch(() => undefined)) as { detail?: string } | undefined;
    throw new QueueError(problem?.detail ?? `The queue answered ${response.status}.`, response.status);
  } catch (error) {
    if (error instanceof QueueError) throw error;
    const { message } = ((error as Error).cause ?? error) as Error;
    throw new QueueError(`The queue did not answer: ${message}`, undefined, { cause: error });
  } finally {
    clearTimeout(timer);
  }
}
