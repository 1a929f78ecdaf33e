import { isUtf8 } from 'node:buffer';

export interface ShownBytes {
  text: string;
  encoding: 'utf8' | 'base64';
}

/** Bytes for JSON: as text where they are text. */
export function show(bytes: Buffer): ShownBytes {
  const encoding = isUtf8(bytes) ? 'utf8' : 'base64';
  return { text: bytes.toString(encoding), encoding };
}

export const instant = (epochMs: number): string => new Date(epochMs).toISOString();
