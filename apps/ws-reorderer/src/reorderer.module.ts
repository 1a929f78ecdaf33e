import { Database } from '@evenkeel/database';
import { Log } from '@evenkeel/logging';
import { Lifecycle, SETTINGS, Status } from '@evenkeel/service';
import { Module, type OnApplicationShutdown } from '@nestjs/common';
import { OrderedGateway } from './delivery/ordered.gateway';
import { RedisTarget } from './delivery/redis-target';
import { WebSocketTarget } from './delivery/websocket-target';
import { Cursor } from './records/cursor';
import { openDatabase } from './records/database';
import { RecordsController } from './records/records.controller';
import { SetAside } from './records/set-aside';
import { Relay } from './relay';
import { RelayStatus } from './relay-status';
import { targetsRedis, usesCursor, type Settings } from './settings';

async function openRelay(settings: Settings, database: Database, lifecycle: Lifecycle, log: Log): Promise<Relay> {
  const setAside = await SetAside.load(settings.dataDir, settings.maxSetAsideBytes, log);
  const cursor = usesCursor(settings) ? await Cursor.load(database, log) : undefined;
  const relay = new Relay(settings, setAside, cursor, lifecycle, log);
  const [url] = settings.target;
  if (targetsRedis(settings))
    relay.target = await RedisTarget.open(settings, cursor?.stored !== undefined, relay.outbox, relay.events, log);
  else if (url) relay.target = new WebSocketTarget(url, settings, relay.outbox, relay.events, log);
  return relay;
}

@Module({
  controllers: [RecordsController],
  providers: [
    { provide: Database, inject: [SETTINGS], useFactory: ({ dataDir }: Settings) => openDatabase(dataDir) },
    { provide: Relay, inject: [SETTINGS, Database, Lifecycle, Log], useFactory: openRelay },
    { provide: Status, useClass: RelayStatus },
    OrderedGateway,
  ],
})
export class ReordererModule implements OnApplicationShutdown {
  constructor(private readonly database: Database) {}

  onApplicationShutdown(): Promise<void> {
    return this.database.close();
  }
}
