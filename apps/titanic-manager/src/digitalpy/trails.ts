import { LRUCache } from 'lru-cache';

const MAX_IDS = 50_000;
const MAX_STEPS = 8;

/** What may still come for work that is done: each delivery can bring one result and one `received`. */
export interface Trail {
  results: number;
  receipts: number;
  /** That of the first result, once it has come. A surplus result has the same, though its body may differ. */
  topic: string | undefined;
  endedBy: 'result' | 'receipt';
  /** Called on a sign that a second worker has run it. */
  ranTwice?: () => void;
  /** The delivery of a later step that was waiting when an answer was last put down to this one. */
  passedOver?: Step;
}

interface Step {
  seq: number;
  deliveries: number;
}

/** Keeps the late answers of one step from being taken for those of the next, which has the same id. */
export class Trails {
  private readonly byId = new LRUCache<string, Trail[]>({ max: MAX_IDS });

  has(id: string): boolean {
    return this.byId.has(id);
  }

  /** `topic` is that of the result which ended the work, unless `received` did. */
  leave(id: string, deliveries: number, topic: string | undefined, ranTwice?: () => void): void {
    const trail: Trail =
      topic === undefined
        ? { results: deliveries, receipts: deliveries - 1, topic, endedBy: 'receipt', ranTwice }
        : { results: deliveries - 1, receipts: deliveries, topic, endedBy: 'result', ranTwice };
    const earlier = this.byId.get(id);
    this.byId.set(id, earlier ? [...earlier.slice(1 - MAX_STEPS), trail] : [trail]);
  }

  /**
   * Failed deliveries bring no answers, so a trail may take those of the next step instead. Once that has cost the
   * step a redelivery the trail is dropped, or it could cost it every attempt.
   */
  reconsider(id: string, awaiting: Step | undefined): void {
    if (!awaiting || awaiting.deliveries < 2) return;
    for (const trail of this.byId.get(id) ?? []) {
      const { passedOver } = trail;
      if (passedOver?.seq !== awaiting.seq || passedOver.deliveries === awaiting.deliveries) continue;
      trail.receipts = 0;
      if (trail.topic !== undefined) trail.results = 0;
    }
  }

  /** Whether a result belongs to work that is done, and if so whether it is that work's first. */
  takeResult(id: string, topic: string, awaiting?: Step): 'first' | 'surplus' | undefined {
    const owed = this.byId.get(id)?.filter(({ results }) => results > 0);
    const trail = owed?.find((it) => it.topic === undefined) ?? owed?.find((it) => it.topic === topic);
    if (!trail) return undefined;
    trail.results--;
    if (trail.topic === undefined) {
      trail.topic = topic;
      return 'first';
    }
    trail.passedOver = awaiting && { seq: awaiting.seq, deliveries: awaiting.deliveries };
    trail.ranTwice?.();
    return 'surplus';
  }

  /** Whether a `received` belongs to work that is done. */
  takeReceipt(id: string, awaiting?: Step): boolean {
    const trail = this.byId.get(id)?.find(({ receipts }) => receipts > 0);
    if (!trail) return false;
    trail.receipts--;
    trail.passedOver = awaiting && { seq: awaiting.seq, deliveries: awaiting.deliveries };
    if (trail.endedBy === 'receipt') trail.ranTwice?.();
    return true;
  }
}
