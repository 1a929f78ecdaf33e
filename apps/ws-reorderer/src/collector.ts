import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const WORTH_COLLECTING_BYTES = 64 * 1024 * 1024;

// Having seen one long wait, V8 would allocate every later message as long-lived, which costs a fifth of the speed.
setFlagsFromString('--no-allocation-site-pretenuring');
setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc') as () => void;

/** Frees a large release of held messages at once. V8 would let the buffer fill again first, and so pass its bound. */
export class Collector {
  private peakBytes = 0;

  watch(heldBytes: number): void {
    this.peakBytes = Math.max(this.peakBytes, heldBytes);
    if (this.peakBytes - heldBytes < WORTH_COLLECTING_BYTES) return;
    this.peakBytes = heldBytes;
    collectGarbage();
  }
}
