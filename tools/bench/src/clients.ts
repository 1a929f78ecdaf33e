import type * as Queue from '@evenkeel/client/queue';
import type * as Titanic from '@evenkeel/client/titanic';

// The built clients, as users run them. Their source would run with the helpers that tsx adds to every function.
export const { Producer, Worker } = (await import(import.meta.resolve('evenkeel/queue'))) as typeof Queue;
export const { TitanicClient, TitanicWorker } = (await import(
  import.meta.resolve('evenkeel/titanic')
)) as typeof Titanic;
