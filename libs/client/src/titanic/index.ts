export {
  TitanicClient,
  TitanicError,
  type ClientOptions,
  type Reply,
  type RequestOptions,
  type SendOptions,
  type TitanicErrorCode,
} from './client';
export * as wire from './frames';
export type { Body, ConnectionOptions } from './link';
export { TitanicWorker, type Handler, type Job, type WorkerOptions } from './worker';
