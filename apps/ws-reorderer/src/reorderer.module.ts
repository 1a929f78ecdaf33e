import { Log } from '@evenkeel/logging';
import { Lifecycle, SETTINGS, Status } from '@evenkeel/service';
import { Module } from '@nestjs/common';
import { OrderedGateway } from './delivery/ordered.gateway';
import { RedisTarget } from './delivery/redis-target';
import { WebSocketTarget } from './delivery/websocket-target';
import { Cursor } from './records/cursor';
import { DataFolder } from './records/data-folder';
import { RecordsController } from './records/records.controller';
import { SetAside } from './records/set-aside';
import { Relay } from './relay';
import { RelayStatus } from './relay-status';
import { targetsRedis, usesCursor, type Settings } from './settings';

async function openRelay(settings: Settings, lifecycle: Lifecycle, log: Log): Promise<Relay> {
  const folder = await DataFolder.open(settings.dataDir);
  const setAside = await SetAside.load(folder.path, settings.maxSetAsideBytes, log);
  const cursor = usesCursor(settings) ? await Cursor.load(folder, log) : undefined;
  const relay = new Relay(settings, setAside, cursor, lifecycle, log);
  const resumes = cursor?.stored !== undefined;
  const [url] = settings.target;
  if (targetsRedis(settings)) relay.target = await RedisTarget.open(settings, resumes, relay.outbox, relay.events, log);
  else if (url) relay.target = new WebSocketTarget(url, settings, relay.outbox, relay.events, log);
  return relay;
}

@Module({
  controllers: [RecordsController],
  providers: [
    { provide: Relay, inject: [SETTINGS, Lifecycle, Log], useFactory: openRelay },
    { provide: Status, useClass: RelayStatus },
    OrderedGateway,
  ],
})
export class ReordererModule {}
