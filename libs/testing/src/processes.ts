import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { onCleanUp, tempDir } from './clean-up';
import { until } from './until';

const ROOT = dirname(createRequire(import.meta.url).resolve('evenkeel/package.json'));

const alive = new Set<ChildProcess>();
process.on('exit', () => alive.forEach((child) => child.kill('SIGKILL')));

export interface ChildOptions extends SpawnOptions {
  /** Takes the output as it comes, in place of `stdout`. */
  onStdout?: (chunk: Buffer) => void;
}

/** A real process, killed at clean-up. */
export class Child {
  readonly process: ChildProcess;
  /** Its exit code, or the signal that ended it, once its output is read. */
  readonly exited: Promise<number | string>;
  hasExited = false;
  stdout = '';
  stderr = '';

  constructor(command: string, args: (string | number)[], { onStdout, env, ...options }: ChildOptions = {}) {
    const child = spawn(command, args.map(String), { ...options, env: { ...process.env, ...env } });
    this.process = child;
    alive.add(child);
    if (onStdout) child.stdout?.on('data', onStdout);
    else child.stdout?.setEncoding('utf8').on('data', (text: string) => (this.stdout += text));
    child.stderr?.setEncoding('utf8').on('data', (text: string) => (this.stderr += text));
    child.on('error', (error) => (this.stderr += error.message));
    this.exited = new Promise((resolve) =>
      child.on('close', (code, signal) => {
        this.hasExited = true;
        alive.delete(child);
        resolve(code ?? signal!);
      }),
    );
    onCleanUp(() => this.kill());
  }

  /** One of the built programs, such as `rates-proxy`, in a folder of its own unless `cwd` is given. */
  static ofBin(bin: string, args: (string | number)[], options: ChildOptions = {}): Child {
    return new Child(process.execPath, [join(ROOT, 'dist', bin, 'main.js'), ...args], { cwd: tempDir(), ...options });
  }

  /** The complete lines of stdout. */
  get lines(): string[] {
    return this.stdout.split('\n').slice(0, -1);
  }

  /** The JSON log lines with this message. */
  logged(message: string): Record<string, unknown>[] {
    const lines = this.stderr.split('\n').slice(0, -1);
    return lines
      .filter((line) => line.includes(`"msg":${JSON.stringify(message)}`))
      .map((line) => JSON.parse(line) as Record<string, unknown>);
  }

  /** Resident memory in MiB, now or at its peak. Linux only. */
  residentMiB(when: 'now' | 'peak' = 'now'): number {
    const status = readFileSync(`/proc/${this.process.pid}/status`, 'utf8');
    return Number((when === 'now' ? /VmRSS:\s*(\d+)/ : /VmHWM:\s*(\d+)/).exec(status)?.[1]) / 1024;
  }

  stop(): Promise<number | string> {
    return this.kill('SIGTERM');
  }

  kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | string> {
    this.process.kill(signal);
    return this.exited;
  }
}

export interface RunningService extends Child {
  url: string;
  fetch(path: string, init?: RequestInit): Promise<Response>;
  /** The JSON of an answer that must be a 2xx. */
  json<Value = unknown>(path: string, init?: RequestInit): Promise<Value>;
}

/** Starts a built service on a free port (a `--port` in `args` wins), and waits for its `listening` log line. */
export async function startService(
  bin: string,
  args: (string | number)[] = [],
  options: ChildOptions = {},
): Promise<RunningService> {
  const child = Child.ofBin(bin, ['--port', 0, ...args], options);
  await until(() => child.hasExited || child.logged('listening').length > 0, 60_000);
  const url = child.logged('listening')[0]?.url as string | undefined;
  if (!url) throw new Error(`${bin} did not start:\n${child.stderr}`);

  const call = (path: string, init?: RequestInit): Promise<Response> => fetch(url + path, init);
  const json = async <Value>(path: string, init?: RequestInit): Promise<Value> => {
    const response = await call(path, init);
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
    return (await response.json()) as Value;
  };
  return Object.assign(child, { url, fetch: call, json });
}
