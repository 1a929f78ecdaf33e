import { destination, pino, stdTimeFunctions, type DestinationStream } from 'pino';
import { RateLimit } from './rate-limit';
import { readableLine } from './readable-line';
import { messageOf, redact } from './redact';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** The message is a constant, since lines are rate-limited by it. What varies goes in the fields; an error in `error`. */
type Write = (message: string, fields?: object) => void;

/** A class, so that it is its own injection token. */
export abstract class Log {
  /** Lets a hot path skip building the fields of a `debug` line. */
  abstract readonly debugging: boolean;
  abstract debug: Write;
  abstract info: Write;
  abstract warn: Write;
  abstract error: Write;
}

function stderr(): DestinationStream {
  const stream = destination({ fd: 2, sync: true });
  // A full disk under the log must not end the service.
  stream.on('error', () => undefined);
  return process.stderr.isTTY ? { write: (line) => stream.write(readableLine(line)) } : stream;
}

export function createLog(service: string, level: LogLevel, output: DestinationStream = stderr()): Log {
  const logger = pino(
    {
      level,
      base: { service },
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      // Only the message: the error of an HTTP client holds its request, token included.
      serializers: { error: messageOf },
      hooks: { streamWrite: redact },
    },
    output,
  );
  const limit = new RateLimit();
  const limited =
    (severity: 'info' | 'warn' | 'error'): Write =>
    (message, fields) => {
      const suppressed = limit.admit(message, performance.now());
      if (suppressed !== undefined) logger[severity]({ ...fields, suppressed: suppressed || undefined }, message);
    };

  return {
    debugging: level === 'debug',
    debug: (message, fields = {}) => logger.debug(fields, message),
    info: limited('info'),
    warn: limited('warn'),
    error: limited('error'),
  };
}
