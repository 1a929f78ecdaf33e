import { execFileSync } from 'node:child_process';
import { chownSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { onCleanUp, tempDir } from './clean-up';
import { freePort } from './ports';
import { Child } from './processes';
import { POSTGRES, programPath } from './programs';
import { until } from './until';

const idOfNobody = (flag: string): number => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));

/** A real PostgreSQL on loopback. It keeps its port and its data when it is started again. */
export class PostgresServer {
  readonly url: string;
  child!: Child;

  private readonly folder = tempDir();
  private readonly programs = dirname(realpathSync(programPath(POSTGRES)));
  /** It refuses to run as root. */
  private readonly user = process.getuid?.() === 0 ? { uid: idOfNobody('-u'), gid: idOfNobody('-g') } : undefined;
  private databases = 0;

  private constructor(readonly port: number) {
    this.url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  }

  static async start(): Promise<PostgresServer> {
    const server = new PostgresServer(await freePort());
    if (server.user) chownSync(server.folder, server.user.uid, server.user.gid);
    await server.finish('initdb', [
      '-D',
      '.',
      '-U',
      'postgres',
      '--auth=trust',
      '--no-sync',
      '--no-locale',
      '-E',
      'UTF8',
    ]);
    await server.start();
    return server;
  }

  async start(): Promise<void> {
    const child = this.run('postgres', ['-D', '.', '-h', '127.0.0.1', '-p', this.port, '-k', '']);
    this.child = child;
    onCleanUp(() => child.kill('SIGQUIT'));
    await until(() => child.hasExited || child.stderr.includes('ready to accept connections'));
    if (child.hasExited) throw new Error(`PostgreSQL did not start:\n${child.stderr}`);
  }

  /** Returns the URL of a new, empty database. */
  async createDatabase(): Promise<string> {
    const name = `test${++this.databases}`;
    await this.finish('createdb', ['-h', '127.0.0.1', '-p', this.port, '-U', 'postgres', name]);
    return this.url.replace(/postgres$/, name);
  }

  /** Ends it and its backends as a crash would: the next start recovers from the log. */
  async kill(): Promise<void> {
    await this.child.kill('SIGQUIT');
  }

  private run(program: string, args: (string | number)[]): Child {
    return new Child(join(this.programs, program), args, { cwd: this.folder, ...this.user });
  }

  private async finish(program: string, args: (string | number)[]): Promise<void> {
    const child = this.run(program, args);
    if ((await child.exited) !== 0) throw new Error(`${program} failed:\n${child.stderr}`);
  }
}
