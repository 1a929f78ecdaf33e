export { selfSignedCertificate, type Certificate } from './certificate';
export { cleanUp, onCleanUp, tempDir } from './clean-up';
export { FaultProxy } from './fault-proxy';
export { freePort, listen } from './ports';
export { Child, startService, type RunningService } from './processes';
export { CHROMIUM, describeWith, POSTGRES, programPath, PYZMQ, REDIS, type Program } from './programs';
export { seededRandom, shuffle } from './random';
export { RedisServer } from './redis-server';
export { until } from './until';
