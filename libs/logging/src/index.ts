export { createLog, Log, LOG_LEVELS, type LogLevel } from './log';
export { readableLine } from './readable-line';
export { messageOf, redact } from './redact';
