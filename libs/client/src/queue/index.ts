export { QueueError, type ConnectionOptions } from './connection';
export { Producer, type Receipt, type SendOptions } from './producer';
export { PermanentError, RetryAfterError, Worker, type Handler, type Message, type WorkerOptions } from './worker';
