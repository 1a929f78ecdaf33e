export { Batcher, type BatchLimits } from './batcher';
export { oncePerTurn } from './once-per-turn';
