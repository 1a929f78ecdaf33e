import { FaultProxy, RedisServer, seededRandom, type ChildOptions } from '@evenkeel/testing';
import { setTimeout as sleep } from 'node:timers/promises';
import { Instance } from './instance';
import type { ViolationKind } from './scenario';

const MAX_VIOLATIONS_KEPT = 100;
const CLOCK_JUMPS_SECONDS = [-86_400, -3600, -30, 30, 3600, 86_400];
const CLOCK_SHOWS_MS = 1100;

/** Injects a fault, and resolves once its cause is gone. `lasting` waits for as long as the schedule says. */
export type Inject = (lasting: () => Promise<void>, random: () => number) => Promise<void>;

export const pick = <Item>(items: readonly Item[], random: () => number): Item =>
  items[Math.floor(random() * items.length)]!;

/** What a scenario is built from. Each part that it asks for brings the faults that can strike that part. */
export class Rig {
  /** For the load. The schedule has its own, so that it repeats for a seed however the load is timed. */
  readonly random: () => number;
  readonly faults = new Map<string, Inject[]>();
  readonly instances: Instance[] = [];
  readonly violations: { kind: ViolationKind; detail: string }[] = [];

  constructor(
    private readonly bin: string,
    seed: number,
    /** A soak has no faults, and needs retentions that are short beside its length. */
    readonly isSoak: boolean,
  ) {
    this.random = seededRandom(-seed);
  }

  violation(kind: ViolationKind, detail: string): void {
    const kept = this.violations.filter((it) => it.kind === kind);
    if (kept.length < MAX_VIOLATIONS_KEPT) this.violations.push({ kind, detail });
  }

  /** For faults of the scenario's own, such as `bad input`. */
  fault(kind: string, inject: Inject): void {
    this.faults.set(kind, [...(this.faults.get(kind) ?? []), inject]);
  }

  /** The service under test. The rig sets its `--port` and `--data-dir`. */
  async instance(args: (string | number)[], options: ChildOptions = {}): Promise<Instance> {
    const instance = new Instance(this.bin, args, options, (detail) => this.violation('recovery', detail));
    await instance.start();
    this.instances.push(instance);

    this.fault('kill -9', () => instance.killAndStart());
    this.fault('SIGSTOP', async (lasting) => {
      instance.service.process.kill('SIGSTOP');
      await lasting();
      instance.service.process.kill('SIGCONT');
    });
    this.fault('full disk', async (lasting) => {
      instance.setDiskFull(true);
      await lasting();
      instance.setDiskFull(false);
    });
    this.fault('clock jump', async (lasting, random) => {
      instance.setClock(pick(CLOCK_JUMPS_SECONDS, random));
      await sleep(CLOCK_SHOWS_MS);
      await lasting();
      instance.setClock(0);
    });
    return instance;
  }

  /** A way to `port` that gets cut and stalled. Returns the port to connect to. */
  async link(port: number): Promise<number> {
    const proxy = await FaultProxy.start(port);
    this.fault('cut connection', async (lasting, random) => {
      proxy.set(pick(['refuse', 'lose-replies'] as const, random));
      await lasting();
      proxy.cut();
      proxy.set('pass');
    });
    this.fault('stalled connection', async (lasting) => {
      proxy.set('stall');
      await lasting();
      proxy.set('pass');
    });
    return proxy.port;
  }

  /** A Redis that syncs its writes and gets killed. The service reaches it by `url`, over a link. */
  async redis(): Promise<{ url: string; server: RedisServer }> {
    const server = await RedisServer.start();
    this.fault('Redis restart', async (lasting) => {
      await server.kill();
      await lasting();
      await server.start();
    });
    return { url: `redis://127.0.0.1:${await this.link(server.port)}`, server };
  }
}
