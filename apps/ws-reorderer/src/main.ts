import { runService } from '@evenkeel/service';
import { WsAdapter } from '@nestjs/platform-ws';
import { setFlagsFromString } from 'node:v8';
import { dashboard } from './dashboard';
import { ReordererModule } from './reorderer.module';
import { command } from './settings';

// Having seen one long wait, V8 would allocate every later message as long-lived, which costs a fifth of the speed.
setFlagsFromString('--no-allocation-site-pretenuring');

await runService({
  command,
  module: ReordererModule,
  dashboard,
  prepare: (application) => application.useWebSocketAdapter(new WsAdapter(application)),
});
