import { tempDir } from './clean-up';
import { freePort } from './ports';
import { Child } from './processes';
import { programPath, REDIS } from './programs';
import { until } from './until';

/** A real Redis on loopback that syncs every write. It keeps its port and its data when it is started again. */
export class RedisServer {
  readonly url: string;
  child!: Child;

  private readonly folder = tempDir();

  private constructor(
    readonly port: number,
    private readonly args: (string | number)[],
  ) {
    this.url = `redis://127.0.0.1:${port}`;
  }

  /** `args` are redis-server's own, and win over the defaults. */
  static async start(args: (string | number)[] = []): Promise<RedisServer> {
    const server = new RedisServer(await freePort(), args);
    await server.start();
    return server;
  }

  async start(): Promise<void> {
    const durable = ['--save', '', '--appendonly', 'yes', '--appendfsync', 'always'];
    const args = ['--port', this.port, '--bind', '127.0.0.1', ...durable, ...this.args];
    const child = new Child(programPath(REDIS), args, { cwd: this.folder });
    this.child = child;
    await until(() => child.hasExited || /ready to accept connections/i.test(child.stdout));
    if (child.hasExited) throw new Error(`Redis did not start:\n${child.stdout}${child.stderr}`);
  }

  async kill(): Promise<void> {
    await this.child.kill();
  }
}
