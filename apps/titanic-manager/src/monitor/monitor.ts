import type { Log, LogLevel } from '@evenkeel/logging';
import { Worker } from 'node:worker_threads';
import type { Source } from '../store/source';
import type { Findings } from './findings';

const RESTART_MS = 500;

export interface MonitorData {
  source: Source;
  tickMs: number;
  logLevel: LogLevel;
  /** Shared memory, in epoch ms. */
  mainTickedAt: Float64Array;
  storeBusySince: Float64Array;
}

/** Runs the monitor thread, and starts it again if it dies. */
export class Monitor {
  restarts = 0;

  private thread: Worker | undefined;
  private restart: NodeJS.Timeout | undefined;
  private isStopping = false;

  constructor(
    private readonly script: URL,
    private readonly data: MonitorData,
    private readonly onFindings: (findings: Findings) => void,
    private readonly log: Log,
  ) {}

  get isRunning(): boolean {
    return this.thread !== undefined;
  }

  start(): void {
    this.thread = new Worker(this.script, { workerData: this.data, resourceLimits: { maxYoungGenerationSizeMb: 2 } })
      .on('message', (findings: Findings) => this.isStopping || this.onFindings(findings))
      .on('error', (error) => this.log.error('the monitor failed', { error }))
      .on('exit', () => {
        this.thread = undefined;
        if (this.isStopping) return;
        this.restarts++;
        this.log.warn('restarting the monitor');
        this.restart = setTimeout(() => this.start(), RESTART_MS);
      });
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    clearTimeout(this.restart);
    this.thread?.postMessage('stop');
    await new Promise((resolve) => this.thread?.once('exit', resolve) ?? resolve(undefined));
  }
}
