import {
  freePort,
  programPath,
  startService,
  tempDir,
  type ChildOptions,
  type Program,
  type RunningService,
} from '@evenkeel/testing';
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const HEAP_CAP_MIB = 256;

export const FAKETIME: Program = {
  name: 'libfaketime',
  find: () =>
    readdirSync('/usr/lib')
      .map((folder) => `/usr/lib/${folder}/faketime/libfaketimeMT.so.1`)
      .find((path) => existsSync(path)),
  apt: 'libfaketime',
  brew: 'libfaketime',
};

/** A built service as a supervisor keeps it: under a memory cap, and started again on the same port and data. */
export class Instance {
  readonly dataDir = tempDir();
  /** The present process. */
  service!: RunningService;
  /** Each time that the process was killed, on the clock of `performance.now()`. */
  readonly killedAtMs: number[] = [];

  private readonly clockFile = join(tempDir(), 'clock');
  private port = 0;

  constructor(
    private readonly bin: string,
    private readonly args: (string | number)[],
    private readonly options: ChildOptions,
    private readonly onCrash: (detail: string) => void,
  ) {
    this.setClock(0);
  }

  get url(): string {
    return `http://127.0.0.1:${this.port}`;
  }

  async start(): Promise<void> {
    this.port ||= await freePort();
    const env = {
      NODE_OPTIONS: `--max-old-space-size=${HEAP_CAP_MIB}`,
      LD_PRELOAD: programPath(FAKETIME),
      FAKETIME_TIMESTAMP_FILE: this.clockFile,
      FAKETIME_CACHE_DURATION: '1',
      FAKETIME_DONT_FAKE_MONOTONIC: '1',
      FAKETIME_FORCE_MONOTONIC_FIX: '0',
    };
    const args = ['--port', this.port, '--data-dir', this.dataDir, ...this.args];
    const service = await startService(this.bin, args, { ...this.options, env: { ...env, ...this.options.env } });
    this.service = service;
    void service.exited.then((end) => {
      if (end !== 'SIGKILL') this.onCrash(`${this.bin} ended by itself (${end}): ${service.stderr.slice(-1000)}`);
    });
  }

  async killAndStart(): Promise<void> {
    this.killedAtMs.push(performance.now());
    await this.service.kill();
    await this.start();
  }

  /** Moves the process's wall clock, and not its monotonic one, as a step by NTP does. It shows within a second. */
  setClock(offsetSeconds: number): void {
    writeFileSync(`${this.clockFile}.next`, `${offsetSeconds < 0 ? '' : '+'}${offsetSeconds}\n`);
    renameSync(`${this.clockFile}.next`, this.clockFile);
  }

  /** A file size limit of nothing fails every write to a file. Unlike a small file system, it needs no root. */
  setDiskFull(full: boolean): void {
    if (this.service.hasExited) return;
    execFileSync('prlimit', [`--pid=${this.service.process.pid}`, `--fsize=${full ? 0 : 'unlimited'}:`]);
  }
}
