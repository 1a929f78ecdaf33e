import type { Log } from '@evenkeel/logging';
import Denque from 'denque';
import { distance, sequenceToJson, type Sequence } from '../sequencing/sequence';

export const MAX_EVENTS = 10_000;

type Happening =
  | { type: 'gap'; key?: string; from: number | string; to: number | string }
  | { type: 'restart'; key?: string; epoch: number }
  | { type: 'reconnect'; peer: 'source' | 'target'; url?: string; cause: string };

export type Event = Happening & { at: string };

/** The recent gaps, restarts and reconnects, and how many there have been. */
export class Events {
  gaps = 0;
  /** How many numbers the gaps cover. */
  missing = 0;
  restarts = 0;
  reconnects = 0;

  private readonly recent = new Denque<{ atMs: number; happening: Happening }>([], { capacity: MAX_EVENTS });

  constructor(private readonly log: Log) {}

  gap(key: string, from: Sequence, to: Sequence): Happening {
    this.gaps++;
    this.missing += distance(from, to) + 1;
    const range = { key: key || undefined, from: sequenceToJson(from), to: sequenceToJson(to) };
    this.log.warn('gap', range);
    return this.add({ type: 'gap', ...range });
  }

  restart(key: string, epoch: number): Happening {
    this.restarts++;
    this.log.warn('numbering restarted', { key: key || undefined, epoch });
    return this.add({ type: 'restart', key: key || undefined, epoch });
  }

  reconnect(details: { peer: 'source' | 'target'; url?: string; cause: string }): void {
    this.reconnects++;
    this.add({ type: 'reconnect', ...details });
  }

  /** The last `limit`, oldest first. */
  list(limit: number, type?: Happening['type']): Event[] {
    return this.recent
      .toArray()
      .filter(({ happening }) => !type || happening.type === type)
      .slice(-limit)
      .map(({ atMs, happening }) => ({ at: new Date(atMs).toISOString(), ...happening }));
  }

  private add(happening: Happening): Happening {
    this.recent.push({ atMs: Date.now(), happening });
    return happening;
  }
}
