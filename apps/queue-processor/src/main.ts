import { runService } from '@evenkeel/service';
import { dashboard } from './dashboard';
import { MAX_BODY_BYTES } from './policy/limits';
import { QueueModule } from './queue.module';
import { command } from './settings';

await runService({ command, module: QueueModule, dashboard, maxBodyBytes: MAX_BODY_BYTES });
