import { randomFillSync } from 'node:crypto';

// Frames are laid out here (RFC 6455, section 5.2), not by `WebSocket.send`, so that thousands go in one buffer and one
// write, and the same bytes serve every subscriber.

const [FINAL_TEXT, FINAL_BINARY, MASKED] = [0x81, 0x82, 0x80];
const [LENGTH_IN_2_BYTES, LENGTH_IN_8_BYTES] = [126, 127];
const MASK_BYTES = 4;

export const frameLength = ({ length }: Buffer): number => length + (length < 126 ? 2 : length < 65_536 ? 4 : 10);

/** Writes a frame as a server sends it. */
export function writeFrame(into: Buffer, at: number, data: Buffer, binary: boolean): void {
  const header = frameLength(data) - data.length;
  into[at] = binary ? FINAL_BINARY : FINAL_TEXT;
  into[at + 1] = header === 2 ? data.length : header === 4 ? LENGTH_IN_2_BYTES : LENGTH_IN_8_BYTES;
  if (header === 4) into.writeUInt16BE(data.length, at + 2);
  if (header === 10) into.writeBigUInt64BE(BigInt(data.length), at + 2);
  into.set(data, at + header);
}

export function headerLength(frames: Buffer, at: number): number {
  const length = frames[at + 1];
  return length === LENGTH_IN_2_BYTES ? 4 : length === LENGTH_IN_8_BYTES ? 10 : 2;
}

export const isBinary = (frames: Buffer, at: number): boolean => frames[at] === FINAL_BINARY;

const masks = new Int32Array(2048);
let masksLeft = 0;

function nextMask(): number {
  if (masksLeft === 0) masksLeft = randomFillSync(masks).length;
  return masks[--masksLeft]!;
}

const viewOf = (bytes: Buffer): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** Frames `from` up to `to` as a client sends them, each with a mask of its own. `offsets` are where they begin. */
export function maskFrames(frames: Buffer, offsets: readonly number[], from: number, to: number): Buffer {
  const masked = Buffer.allocUnsafe(offsets[to]! - offsets[from]! + (to - from) * MASK_BYTES);
  const [input, output] = [viewOf(frames), viewOf(masked)];
  let [read, write] = [offsets[from]!, 0];
  for (let index = from; index < to; index++) {
    const [lengthAt, payloadAt, end] = [write + 1, read + headerLength(frames, read), offsets[index + 1]!];
    while (read < payloadAt) masked[write++] = frames[read++]!;
    masked[lengthAt]! |= MASKED;

    const mask = nextMask();
    output.setInt32(write, mask, true);
    for (write += MASK_BYTES; read + 4 <= end; read += 4, write += 4) {
      output.setInt32(write, input.getInt32(read, true) ^ mask, true);
    }
    for (let shift = 0; read < end; shift += 8) masked[write++] = frames[read++]! ^ (mask >> shift);
  }
  return masked;
}
