import { wire } from '@evenkeel/client/titanic';
import { runService } from '@evenkeel/service';
import { setFlagsFromString } from 'node:v8';
import { curveKeyPair } from 'zeromq';
import { dashboard } from './dashboard';
import { command } from './settings';
import { TitanicModule } from './titanic.module';

// On a large machine V8 lets the heap grow fourfold between collections, which working off a backlog soon fills.
setFlagsFromString('--heap-growing-percent=50');
// Having seen one backlog, it would also allocate every later message as long-lived.
setFlagsFromString('--no-allocation-site-pretenuring');

if (process.argv[2] === 'keygen') process.stdout.write(`${JSON.stringify(curveKeyPair(), null, 2)}\n`);
else await runService({ command, module: TitanicModule, dashboard, maxBodyBytes: wire.MAX_MESSAGE_BYTES });
