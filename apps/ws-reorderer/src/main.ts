import { runService } from '@evenkeel/service';
import { WsAdapter } from '@nestjs/platform-ws';
import { dashboard } from './dashboard';
import { ReordererModule } from './reorderer.module';
import { command } from './settings';

await runService({
  command,
  module: ReordererModule,
  dashboard,
  prepare: (application) => application.useWebSocketAdapter(new WsAdapter(application)),
});
