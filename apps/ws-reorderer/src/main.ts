import { runService } from '@evenkeel/service';
import { WsAdapter } from '@nestjs/platform-ws';
import { dashboard } from './dashboard';
import { ReordererModule } from './reorderer.module';
import { command } from './settings';

await runService({
  command,
  module: ReordererModule,
  dashboard,
  // The gateway answers every upgrade that is not its own, so none is left to time out.
  prepare: (application) => application.useWebSocketAdapter(new WsAdapter(application, { unclaimedUpgradeTimeout: 0 })),
});
