import { messageOf } from '@evenkeel/logging';
import { onCleanUp } from '@evenkeel/testing';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Readable, Socket } from 'zeromq';
import type { Rig } from '../rig';
import type { Trial } from '../scenario';

const BEAT_MS = 20;
const CATCH_UP_MS = 30_000;
/** The load pauses here, which keeps the checker small. */
const MAX_OPEN = 5000;

export const SENDS_AT_ONCE = { sendTimeout: 0, sendHighWaterMark: 0, linger: 0 };

export function closing<Closable extends { close(): unknown }>(closable: Closable): Closable {
  onCleanUp(() => closable.close());
  return closable;
}

export function listen(socket: Socket & Readable, address: string, handle: (frames: Buffer[]) => void): void {
  closing(socket).connect(address);
  void (async () => {
    for await (const frames of socket) handle(frames);
  })();
}

/** Starts errands at a steady rate. Each follows one message to its end, and says whether the manager had taken it. */
export class Load implements Trial {
  private readonly open = new Set<number>();
  private readonly timer: NodeJS.Timeout;
  private started = 0;
  private ended = 0;

  constructor(
    private readonly rig: Rig,
    private readonly name: string,
    perSecond: number,
    private readonly errand: (index: number) => Promise<boolean>,
  ) {
    let lastMs = performance.now();
    this.timer = setInterval(() => {
      const due = Math.round((perSecond * Math.min(performance.now() - lastMs, 10 * BEAT_MS)) / 1000);
      lastMs = performance.now();
      for (let count = 0; count < due && this.open.size < Math.min(MAX_OPEN, 4 * perSecond); count++) void this.run();
    }, BEAT_MS);
    onCleanUp(() => clearInterval(this.timer));
  }

  acknowledged(): number {
    return this.ended;
  }

  async finish(): Promise<void> {
    clearInterval(this.timer);
    // New work, after the last fault, must get through as well.
    void this.run();
    const deadlineMs = performance.now() + CATCH_UP_MS;
    for (; this.open.size > 0 && performance.now() < deadlineMs; await sleep(BEAT_MS)) {
      if (this.rig.violations.length > 0) return;
    }
    const [first] = this.open;
    if (first) this.rig.violation('recovery', `${this.open.size} ${this.name} never ended, from number ${first}`);
  }

  private async run(): Promise<void> {
    const index = ++this.started;
    this.open.add(index);
    try {
      if (await this.errand(index)) this.ended++;
    } catch (error) {
      this.rig.violation('lost', `${this.name}, number ${index}: ${messageOf(error)}`);
    }
    this.open.delete(index);
  }
}
