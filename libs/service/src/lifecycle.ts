/**
 * Asks the process to stop, as SIGTERM does. New requests then get 503, and Nest's hooks run in this order:
 * `onModuleDestroy` (stop intake, end long polls, finish or store what is held), `beforeApplicationShutdown`, the HTTP
 * server closes, `onApplicationShutdown` (close storage). They have 8 s in all.
 */
export class Lifecycle {
  stopping = false;

  private settle!: (exitCode: number) => void;
  readonly stopAsked = new Promise<number>((resolve) => (this.settle = resolve));

  stop(exitCode = 0): void {
    this.stopping = true;
    this.settle(exitCode);
  }
}
