import { runService } from '@evenkeel/service';
import { dashboard } from './dashboard';
import { RatesModule } from './rates.module';
import { command } from './settings';

await runService({ command, module: RatesModule, dashboard });
