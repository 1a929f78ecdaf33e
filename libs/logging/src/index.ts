export { createLog, Log, LOG_LEVELS, type LogLevel } from './log';
export { messageOf, redact } from './redact';
