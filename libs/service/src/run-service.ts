import 'reflect-metadata';
import { listeningUrl, loadSettings, portInUse, type Command, type SettingsOf } from '@evenkeel/config';
import { createLog, Log, messageOf } from '@evenkeel/logging';
import type { Dashboard } from '@evenkeel/status-page';
import type { INestApplication, LoggerService, Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { Server } from 'node:http';
import { Registry } from 'prom-client';
import { Access } from './access';
import { Edge } from './edge';
import { HotRoutes } from './hot-routes';
import { createAdapter, problemFilter, schemaPipe } from './http-adapter';
import { endConnections } from './http-server';
import { Lifecycle } from './lifecycle';
import { createRegistry, RequestCounts } from './metrics';
import { OpenApi } from './open-api';
import { OperationsController } from './operations.controller';
import { checkServiceSettings, SETTINGS, type ServiceOptions, type ServiceSettings } from './options';
import { servePages } from './pages';

const STOP_DEADLINE_MS = 8000;
const DEFAULT_MAX_BODY_BYTES = 1024 * 1024;

export interface Service<O extends ServiceOptions = ServiceOptions> {
  command: Command<O>;
  /** Provides `Status`. It can inject `SETTINGS`, `Log`, `Registry`, `Access`, `HotRoutes` and `Lifecycle`. */
  module: Type;
  dashboard: Dashboard;
  maxBodyBytes?: number;
  /** Runs before the application starts, as for a WebSocket adapter. */
  prepare?(application: INestApplication): void;
}

/** The whole of a service's `main`: reads its settings, serves until asked to stop, and ends the process. */
export async function runService<O extends ServiceOptions>(service: Service<O>): Promise<never> {
  const { command } = service;
  const check = (settings: SettingsOf<O>): string[] => [
    ...checkServiceSettings(settings),
    ...(command.check?.(settings) ?? []),
  ];
  const loaded = loadSettings({ ...command, check });
  const settings = loaded.settings as ServiceSettings;
  const log = createLog(command.name, settings.logLevel);
  for (const problem of loaded.warnings) log.warn('variable ignored', { problem });

  const lifecycle = new Lifecycle();
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => lifecycle.stop());
  process.on('uncaughtException', (error) => {
    log.error('stopping on an unexpected error', { error, stack: error.stack });
    lifecycle.stop(1);
  });

  let application: INestApplication | undefined;
  let started = false;
  const start = async (): Promise<void> => {
    application = await assemble(service, settings, log, lifecycle);
    await application.listen(settings.port, settings.host);
    started = true;
    const scheme = settings.tlsCert ? 'https' : 'http';
    log.info('listening', { url: listeningUrl(scheme, settings.host, application.getHttpServer() as Server) });
  };
  const starting = start().catch((error: NodeJS.ErrnoException) => {
    process.stderr.write(`${command.name} cannot start: ${portInUse(error, settings.port) ?? messageOf(error)}\n`);
    log.debug('start failed', { stack: error.stack });
    lifecycle.stop(1);
  });

  const exitCode = await lifecycle.stopAsked;
  setTimeout(() => {
    log.error('could not stop in time');
    process.exit(1);
  }, STOP_DEADLINE_MS);
  await starting;
  try {
    if (application) await endConnections(application.getHttpServer() as Server, application.close());
  } catch (error) {
    log.error('could not stop cleanly', { error });
    process.exit(1);
  }
  if (started) log.info('stopped');
  process.exit(started ? exitCode : 1);
}

async function assemble<O extends ServiceOptions>(
  service: Service<O>,
  settings: ServiceSettings,
  log: Log,
  lifecycle: Lifecycle,
): Promise<INestApplication> {
  const { command, dashboard, maxBodyBytes = DEFAULT_MAX_BODY_BYTES } = service;
  const registry = createRegistry();
  const counts = new RequestCounts(registry);
  const access = new Access(settings);
  const hotRoutes = new HotRoutes();
  servePages(hotRoutes, { name: command.name, summary: command.summary, dashboard });
  const edge = new Edge(access, hotRoutes, lifecycle, counts, log);

  const providers = [
    { provide: SETTINGS, useValue: settings },
    { provide: Log, useValue: log },
    { provide: Registry, useValue: registry },
    { provide: Access, useValue: access },
    { provide: HotRoutes, useValue: hotRoutes },
    { provide: Lifecycle, useValue: lifecycle },
    { provide: OpenApi, useValue: new OpenApi(command, hotRoutes, () => application) },
  ];
  const application: INestApplication = await NestFactory.create(
    { module: service.module, global: true, providers, exports: providers, controllers: [OperationsController] },
    createAdapter(settings, edge, counts, maxBodyBytes),
    { logger: nestLogger(log), abortOnError: false, bodyParser: false },
  );
  application.useGlobalPipes(schemaPipe).useGlobalFilters(problemFilter(edge, maxBodyBytes));
  service.prepare?.(application);
  return application;
}

/** Nest's failures reach us as exceptions too, and are told once, from there. */
function nestLogger(log: Log): LoggerService {
  const write = (message: unknown): void => log.debug('nest', { message: messageOf(message) });
  return { log: write, warn: write, error: write };
}
