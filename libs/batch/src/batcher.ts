import Denque from 'denque';
import { oncePerTurn } from './once-per-turn';

export interface BatchLimits<Item> {
  /** A batch is closed before it weighs more than this. An item that is heavier by itself goes alone. */
  maxWeight: number;
  /** 1 for each item, unless given. */
  weigh?: (item: Item) => number;
}

interface Call<Item, Result> {
  item: Item;
  weight: number;
  resolve: (result: Result) => void;
  reject: (error: unknown) => void;
}

/**
 * Gathers calls into steps that run one at a time, in order. A lone call goes as its turn ends, and those that come
 * during a step make up the next one, so batches grow with the load and nothing waits on a timer.
 */
export class Batcher<Item, Result = void> {
  /** The weight of all that is not yet settled. Callers bound their intake by it. */
  pendingWeight = 0;

  private readonly waiting = new Denque<Call<Item, Result>>();
  private running: Promise<void> | undefined;
  private readonly schedule = oncePerTurn(() => this.runNext());

  /** `step` returns one result for each item, in order, or nothing. If it throws, its whole batch fails. */
  constructor(
    private readonly step: (items: Item[]) => Promise<readonly Result[] | void>,
    private readonly limits: BatchLimits<Item>,
  ) {}

  add(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      const weight = this.limits.weigh?.(item) ?? 1;
      this.pendingWeight += weight;
      this.waiting.push({ item, weight, resolve, reject });
      this.schedule();
    });
  }

  /** Resolves once nothing is waiting or running. */
  async drain(): Promise<void> {
    this.runNext();
    while (this.running) await this.running;
  }

  private runNext(): void {
    if (this.running || this.waiting.isEmpty()) return;
    const calls = [this.waiting.shift()!];
    let weight = calls[0]!.weight;
    while (!this.waiting.isEmpty() && weight + this.waiting.peekFront()!.weight <= this.limits.maxWeight) {
      const call = this.waiting.shift()!;
      weight += call.weight;
      calls.push(call);
    }
    this.running = this.run(calls, weight);
  }

  private async run(calls: Call<Item, Result>[], weight: number): Promise<void> {
    try {
      // Within a promise, so that even a step that throws at once ends after `running` is set.
      const results = await new Promise<readonly Result[] | void>((resolve) => {
        resolve(this.step(calls.map((call) => call.item)));
      });
      calls.forEach((call, index) => call.resolve(results?.[index] as Result));
    } catch (error) {
      for (const call of calls) call.reject(error);
    }
    this.pendingWeight -= weight;
    this.running = undefined;
    // The store works on the next batch while the callers of this one are answered.
    this.runNext();
  }
}
