import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { get } from './get';

const POLL_MS = 100;

// The channel to this process closes however it dies, so not even `kill -9` leaves a service behind.
const STOP_WITH_PARENT = 'data:text/javascript,process.on("disconnect",()=>process.kill(process.pid))';

export interface Member {
  bin: string;
  port: number;
  flags: Record<string, string>;
}

/** The built programs as child processes, which share this one's stdout and stderr. */
export class Fleet {
  /** Resolves with the name of the first to end. */
  readonly firstExit: Promise<string>;

  private readonly children: ChildProcess[];
  private readonly exits: Promise<string>[];

  constructor(private readonly members: Member[]) {
    this.children = members.map(({ bin, port, flags }) => {
      const args = Object.entries({ ...flags, port }).map(([name, value]) => `--${name}=${value}`);
      return fork(new URL(`../${bin}/main.js`, import.meta.url), args, { execArgv: ['--import', STOP_WITH_PARENT] });
    });
    this.exits = this.children.map((child, index) => once(child, 'exit').then(() => members[index]!.bin));
    this.firstExit = Promise.race(this.exits);
  }

  async untilAlive(): Promise<void> {
    for (const { port } of this.members) {
      while (!(await get(`http://127.0.0.1:${port}/healthz`).catch(() => undefined))) await sleep(POLL_MS);
    }
  }

  async stop(): Promise<void> {
    for (const child of this.children) child.kill();
    await Promise.all(this.exits);
  }
}
