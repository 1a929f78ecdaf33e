/** One worker, known only by its place in the round. */
export interface Seat {
  answeredTurn: number;
  /** The first two messages that timed out here since it last answered. */
  vanished: Set<number>;
}

/** Where one delivery went. */
export interface Ticket {
  seat: Seat;
  seq: number;
  turn: number;
  departures: number;
  /** The silent seats that come before it in the round. Each must be sent a copy, to move the round on. */
  skipped: Seat[];
  mayBeAnswered?: true;
}

const isSilent = (seat: Seat): boolean => seat.vanished.size >= 2;

/**
 * PUSH cannot address a worker, but it goes strictly round. While no worker comes or goes, every nth message reaches
 * the same one, which is enough to tell a worker that has stopped listening, and the message that stopped it.
 */
export class Rotation {
  private seats: Seat[] = [];
  private turn = 0;
  private departures = 0;
  /** Workers that stopped before the seats were dealt anew. The next messages that they swallow are not to blame. */
  private unplaced = 0;

  resize(workers: number): void {
    if (workers < this.seats.length) this.departures++;
    const stopped = this.unplaced + this.seats.filter((seat) => seat.vanished.size > 0).length;
    this.unplaced = Math.min(stopped, workers);
    this.seats = Array.from({ length: workers }, () => ({ answeredTurn: 0, vanished: new Set() }));
  }

  /** Needs at least one worker. */
  next(seq: number): Ticket {
    const skipped: Seat[] = [];
    for (;;) {
      const seat = this.seats[++this.turn % this.seats.length]!;
      if (isSilent(seat) && !this.seats.every(isSilent)) skipped.push(seat);
      else return { seat, seq, turn: this.turn, departures: this.departures, skipped };
    }
  }

  answered({ seat, turn }: Pick<Ticket, 'seat' | 'turn'>): void {
    seat.answeredTurn = Math.max(seat.answeredTurn, turn);
    if (seat.vanished.size > 0) seat.vanished.clear();
  }

  /** Whether it is the first that a worker left unanswered, which is still connected and has not answered since. */
  timedOut({ seat, seq, turn, departures, mayBeAnswered }: Ticket): boolean {
    if (mayBeAnswered || seat.answeredTurn > turn || departures !== this.departures) return false;
    const isFirst = seat.vanished.size === 0;
    if (!isSilent(seat)) seat.vanished.add(seq);
    if (!isFirst) return false;
    if (!this.seats.includes(seat)) {
      this.unplaced++;
    } else if (seat.answeredTurn === 0 && this.unplaced > 0) {
      this.unplaced--;
      return false;
    }
    return true;
  }
}
