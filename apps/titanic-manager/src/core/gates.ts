import type { Message } from './message';

/** Lets one message of each id out at a time. It keeps its id through its retries, so a late answer finds it. */
export class Gates {
  private readonly holders = new Map<string, number>();
  private readonly parked = new Map<string, Message[]>();

  /** The `seq` of the message whose acknowledgement is awaited. */
  holder(id: string): number | undefined {
    return this.holders.get(id);
  }

  hold(id: string, seq: number): void {
    this.holders.set(id, seq);
  }

  isBlocked({ lane, id, seq }: Message): boolean {
    return lane.isGated && id !== null && (this.holders.get(id) ?? seq) !== seq;
  }

  park(message: Message): void {
    const line = this.parked.get(message.id!);
    if (line) line.push(message);
    else this.parked.set(message.id!, [message]);
    message.lane.parked++;
  }

  /** Frees the id if this message holds it, and returns the messages that waited for that. */
  release({ lane, id, seq }: Message): Message[] | undefined {
    if (!lane.isGated || id === null || this.holders.get(id) !== seq) return undefined;
    this.holders.delete(id);
    return this.unpark(id);
  }

  releaseAll(): Message[] {
    this.holders.clear();
    return [...this.parked.keys()].flatMap((id) => this.unpark(id)!);
  }

  private unpark(id: string): Message[] | undefined {
    const line = this.parked.get(id);
    if (!line) return undefined;
    this.parked.delete(id);
    for (const { lane } of line) lane.parked--;
    return line;
  }
}
