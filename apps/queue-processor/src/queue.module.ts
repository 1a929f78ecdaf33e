import { Log } from '@evenkeel/logging';
import { SETTINGS, Status } from '@evenkeel/service';
import { Module } from '@nestjs/common';
import { DeadLetters } from './admin/dead-letters';
import { DeadLettersController } from './admin/dead-letters.controller';
import { QueueStatus } from './admin/queue-status';
import { QueuesController } from './admin/queues.controller';
import { Delivery } from './delivery/delivery';
import { LeasesController } from './delivery/leases.controller';
import { Tally } from './delivery/tally';
import { Intake } from './intake/intake';
import { MessagesController } from './intake/messages.controller';
import { ReceiveMessageRoute } from './intake/receive-message.route';
import type { Settings } from './settings';
import { Shards } from './store/shards';

@Module({
  controllers: [MessagesController, QueuesController, DeadLettersController, LeasesController],
  providers: [
    { provide: Shards, inject: [SETTINGS, Log], useFactory: (it: Settings, log: Log) => Shards.open(it, log) },
    { provide: Status, useClass: QueueStatus },
    Intake,
    ReceiveMessageRoute,
    Tally,
    Delivery,
    DeadLetters,
  ],
})
export class QueueModule {}
