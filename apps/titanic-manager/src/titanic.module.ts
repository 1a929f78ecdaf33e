import { Log } from '@evenkeel/logging';
import { SETTINGS, Status } from '@evenkeel/service';
import { Module } from '@nestjs/common';
import { Broker } from './broker';
import { RequestsController } from './http/requests.controller';
import { SetAsideController } from './http/set-aside.controller';
import { Stats } from './http/stats';
import { Manager } from './manager';
import { Requests } from './requests';
import type { Settings } from './settings';
import { openStore, sourceOf } from './store/source';

@Module({
  controllers: [RequestsController, SetAsideController],
  providers: [
    {
      provide: Broker,
      inject: [SETTINGS, Log],
      useFactory: async (settings: Settings, log: Log) =>
        new Broker(await openStore(sourceOf(settings)), settings, log),
    },
    { provide: Requests, inject: [Broker], useFactory: (broker: Broker) => new Requests(broker) },
    { provide: Status, useClass: Stats },
    Manager,
  ],
})
export class TitanicModule {}
