import {
  TitanicClient,
  TitanicWorker,
  type ClientOptions,
  type Handler,
  type WorkerOptions,
} from '@evenkeel/client/titanic';
import { freePort, onCleanUp, startService, tempDir, until, type RunningService } from '@evenkeel/testing';
import { isDeepStrictEqual } from 'node:util';

const SOCKETS = ['broker', 'intake', 'dispatch', 'pull', 'pub'] as const;

/** The built service, which keeps its addresses and its data when it is started again. */
export class TestManager {
  service!: RunningService;
  readonly dataDir = tempDir();

  private constructor(
    readonly at: Record<(typeof SOCKETS)[number], string>,
    private readonly flags: (string | number)[],
  ) {}

  static async prepare(...flags: (string | number)[]): Promise<TestManager> {
    const addresses = await Promise.all(SOCKETS.map(async (flag) => [flag, `tcp://127.0.0.1:${await freePort()}`]));
    return new TestManager(Object.fromEntries(addresses) as TestManager['at'], flags);
  }

  static async start(...flags: (string | number)[]): Promise<TestManager> {
    const manager = await TestManager.prepare(...flags);
    await manager.start();
    return manager;
  }

  get args(): (string | number)[] {
    return [...SOCKETS.flatMap((flag) => [`--${flag}`, this.at[flag]]), '--data-dir', this.dataDir, ...this.flags];
  }

  async start(): Promise<void> {
    this.service = await startService('titanic-manager', this.args);
  }

  async crash(): Promise<void> {
    await this.service.kill();
    await this.start();
  }

  json<Value = Record<string, unknown>>(path: string, method = 'GET', body?: string): Promise<Value> {
    return this.service.json<Value>(path, { method, body });
  }

  /** Waits until the JSON at `path` has these fields, and returns it. */
  shows(path: string, fields: object): Promise<Record<string, unknown>> {
    return until(async () => {
      const value = await this.json(path);
      if (!holds(value, fields)) throw new Error(`${path} is ${JSON.stringify(value)}, not ${JSON.stringify(fields)}`);
      return value;
    }, 20_000);
  }

  /** Waits until the service or flow of this name has these fields. */
  async lane(name: string, fields: object): Promise<void> {
    await until(
      async () => (await this.json<object[]>('/services')).some((lane) => holds(lane, { name, ...fields })),
      20_000,
    );
  }

  client(options: ClientOptions = {}): TitanicClient {
    const client = new TitanicClient({ broker: this.at.broker, ...options });
    onCleanUp(() => client.close());
    return client;
  }

  worker(service: string, handler: Handler, options: WorkerOptions = {}): TitanicWorker {
    const worker = new TitanicWorker(service, handler, { broker: this.at.broker, ...options });
    onCleanUp(() => worker.close());
    return worker;
  }
}

function holds(value: unknown, fields: unknown): boolean {
  if (typeof fields !== 'object' || fields === null) return isDeepStrictEqual(value, fields);
  return Object.entries(fields).every(([key, field]) =>
    holds((value as Record<string, unknown> | undefined)?.[key], field),
  );
}

export const range = (count: number): number[] => Array.from({ length: count }, (_, index) => index);
