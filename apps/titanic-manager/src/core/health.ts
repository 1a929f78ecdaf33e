const STRIKES = 3;

/** Tells bad messages from bad workers, for one service. */
export class Health {
  /** While the workers are at fault, one message goes out at a time, and uses up no attempt. */
  isProbing = false;

  private readonly timedOut = new Set<number>();
  private lastAnsweredTurn = 0;

  /** `turn` is the number of the delivery, if that is known. */
  succeeded(turn = 0): void {
    this.lastAnsweredTurn = Math.max(this.lastAnsweredTurn, turn);
    if (this.timedOut.size > 0) this.timedOut.clear();
    this.isProbing = false;
  }

  /** Whether the workers have answered something that they were given after this delivery. */
  hasPassed(turn: number): boolean {
    return this.lastAnsweredTurn > turn;
  }

  strike(seq: number): void {
    if (!this.isProbing) this.isProbing = this.timedOut.add(seq).size >= STRIKES;
  }
}
