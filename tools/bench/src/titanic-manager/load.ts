import { randomBytes } from 'node:crypto';

export const IN_FLIGHT = 1024;
export const MESSAGE_BYTES = 256;

const SILENCE_MS = 20_000;

/** Keeps a fixed number of messages between their submission and their end, and checks that each ends once. */
export class Load {
  private readonly filler: Buffer;
  private readonly steps: Uint8Array;
  private submitted = 0;
  private ended = 0;
  private submit!: (body: Buffer) => Promise<unknown> | void;
  private finish!: (error?: Error) => void;

  constructor(
    private readonly count: number,
    bytes = MESSAGE_BYTES,
    private readonly inFlight = IN_FLIGHT,
  ) {
    this.filler = randomBytes(bytes);
    this.steps = new Uint8Array(count);
  }

  /** A consumer calls it with each body that it is given. */
  handled(body: Uint8Array): void {
    const whole = Buffer.from(body.buffer, body.byteOffset, body.length);
    if (whole.length !== this.filler.length) return this.finish(new Error('a message was changed'));
    this.step(whole.readUInt32BE(whole.length - 4), 2);
  }

  /** Messages a second. `submit` resolves on confirmation, and `settled` once the broker has every acknowledgement. */
  async run(submit: Load['submit'], settled?: () => Promise<unknown>): Promise<number> {
    this.submit = submit;
    const startedMs = performance.now();
    let endedBefore = -1;
    const watchdog = setInterval(() => {
      if (this.ended === endedBefore) this.finish(new Error(`${this.count - this.ended} messages were lost`));
      endedBefore = this.ended;
    }, SILENCE_MS);
    await new Promise<void>((resolve, reject) => {
      this.finish = (error) => (error ? reject(error) : resolve());
      for (let count = 0; count < this.inFlight; count++) this.next();
    }).finally(() => clearInterval(watchdog));
    await settled?.();
    return this.count / ((performance.now() - startedMs) / 1000);
  }

  private next(): void {
    if (this.submitted === this.count) return;
    const index = this.submitted++;
    const body = Buffer.from(this.filler);
    body.writeUInt32BE(index, body.length - 4);
    const confirmation = this.submit(body);
    if (confirmation) confirmation.then(() => this.step(index, 1), this.finish);
    else this.step(index, 1);
  }

  private step(index: number, step: 1 | 2): void {
    if (this.steps[index]! & step) return this.finish(new Error(`message ${index} came twice`));
    if ((this.steps[index]! |= step) !== 3) return;
    if (++this.ended === this.count) this.finish();
    else this.next();
  }
}
