import { until } from '@evenkeel/testing';
import type { Instance } from '../instance';
import type { Rig } from '../rig';
import { messageOf, type Feed } from './feed';

const RECOVERY_MS = 30_000;
const PROBE = '{"key":0,"id":"probe"}';

type Entry = { type: 'gap'; key: string; from: number; to: number } | { type?: 'restart'; key: number; id: number };
type Stats = Record<'received' | 'forwarded' | 'buffered' | 'duplicates' | 'setAside' | 'ignored', number>;

/** Checks the ordered output, and keeps only each key's highest number. */
export class Checker {
  /** Each counted once, however often it came. */
  messages = 0;

  private readonly highest: number[];
  private readonly heardMs: number[] = [];

  constructor(
    private readonly rig: Rig,
    private readonly keys: number,
  ) {
    this.highest = Array.from({ length: keys }, () => 0);
  }

  /** How much of the feed every key has got through. */
  get reached(): number {
    return Math.min(...this.highest) * this.keys;
  }

  /**
   * Returns the check of one connection, or one stream. Each key may begin with a step back, and with a step ahead
   * only if it was last heard of before `mayJumpBeforeMs`. From then on each number must come once and in turn, as a
   * message or in a gap marker.
   */
  run(mayJumpBeforeMs = -Infinity): (text: string) => void {
    const last: (number | undefined)[] = [];
    let hasSkipped = false;
    return (text) => {
      const entry = JSON.parse(text) as Entry;
      const [key, from, to] =
        entry.type === 'gap' ? [+entry.key, entry.from, entry.to] : [entry.key, entry.id, entry.id];
      if (entry.type !== 'gap' && text !== messageOf(key, from)) return this.rig.violation('wrong', `came: ${text}`);

      const mayJump = (this.heardMs[key] ?? 0) < mayJumpBeforeMs;
      const before = last[key] ?? (mayJump ? from - 1 : Math.min(from - 1, this.highest[key]!));
      const detail = `key ${key}: ${from} came after ${before}`;
      if (from > before + 1) this.rig.violation('lost', detail);
      if (from <= before) this.rig.violation(hasSkipped ? 'order' : 'repeated', detail);
      hasSkipped ||= from > before + 1;
      last[key] = to;
      this.heardMs[key] = performance.now();
      if (to > this.highest[key]! && entry.type !== 'gap') this.messages++;
      this.highest[key] = Math.max(this.highest[key]!, to);
    };
  }

  /** With no operator, the output must catch up with the feed and each instance be ready, with its counts right. */
  async finish(feed: Feed): Promise<void> {
    const { rig } = this;
    const goal = feed.head;
    await this.eventually(`the output to reach message ${goal}`, () => this.reached >= goal);
    for (const { service } of rig.instances) {
      await this.eventually('/readyz', async () => (await service.fetch('/readyz')).ok);
    }
    feed.stop();
    for (const { service } of rig.instances) {
      await this.eventually('a bad frame to be set aside', async () => {
        feed.broadcast(PROBE);
        const newest = await service.json<{ message: string }[]>('/set-aside?order=newest&limit=20');
        return newest.some(({ message }) => message === PROBE);
      });
    }
    await Promise.all(rig.instances.map((instance) => this.checkCounts(instance)));
  }

  async checkCounts({ service }: Instance): Promise<void> {
    const stats = await service.json<Stats>('/stats').catch(() => undefined);
    if (!stats) return;
    const { received, forwarded, buffered, duplicates, setAside, ignored } = stats;
    const counts = [forwarded, buffered, duplicates, setAside, ignored];
    if (Math.min(...counts) < 0 || counts.reduce((sum, count) => sum + count) !== received) {
      this.rig.violation('wrong', `${received} received, but counted as ${counts.join(' + ')}`);
    }
  }

  private async eventually(what: string, isDone: () => boolean | Promise<boolean>): Promise<void> {
    await until(() => this.rig.violations.length > 0 || isDone(), RECOVERY_MS).catch(() =>
      this.rig.violation('recovery', `waited in vain for ${what}`),
    );
  }
}
