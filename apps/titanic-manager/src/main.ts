import { wire } from '@evenkeel/client/titanic';
import { runService } from '@evenkeel/service';
import { curveKeyPair } from 'zeromq';
import { dashboard } from './dashboard';
import { command } from './settings';
import { TitanicModule } from './titanic.module';

if (process.argv[2] === 'keygen') process.stdout.write(`${JSON.stringify(curveKeyPair(), null, 2)}\n`);
else await runService({ command, module: TitanicModule, dashboard, maxBodyBytes: wire.MAX_MESSAGE_BYTES });
