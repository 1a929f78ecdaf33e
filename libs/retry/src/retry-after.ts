/** The instant that an HTTP header names. The oldest of its three forms has no zone, and is in UTC all the same. */
export function httpDateMs(header: string | undefined): number | undefined {
  if (header === undefined || !/^[a-z]{3}.* \d\d:\d\d:\d\d/i.test(header)) return undefined;
  return Date.parse(/:\d\d \d{4}$/.test(header) ? `${header} GMT` : header) || undefined;
}

/** The header holds seconds or a date. */
export function retryAfterMs(header: string | undefined, nowMs: number): number | undefined {
  if (/^\d+(\.\d+)?$/.test(header ?? '')) return Number(header) * 1000;
  const atMs = httpDateMs(header);
  return atMs === undefined ? undefined : atMs - nowMs;
}
