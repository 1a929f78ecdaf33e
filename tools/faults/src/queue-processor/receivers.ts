import { Worker } from '@evenkeel/client/queue';
import { listen, onCleanUp } from '@evenkeel/testing';
import { createServer } from 'node:http';
import type { Socket } from 'node:net';
import { text as readText } from 'node:stream/consumers';
import { pick, type Rig } from '../rig';
import type { Ledger } from './ledger';
import type { PaceWatch } from './pace-watch';

const REFUSED_CALLS = 0.03;
const FAILED_HANDLERS = 0.002;

/** A webhook that refuses some calls. Returns its URL. */
export async function startHook(rig: Rig, ledger: Ledger, pace: PaceWatch): Promise<string> {
  // The first call of a connection may have waited for it to be accepted, so its time is not known.
  const used = new WeakSet<Socket>();
  const server = createServer(({ headers, socket }, response) => {
    const queue = String(headers['evenkeel-queue']);
    const answer = (text: string): void => {
      if (used.has(socket) && !ledger.isRepeat(queue, text)) {
        pace.countIn(queue);
        pace.countInAll();
      }
      used.add(socket);
      if (rig.random() < REFUSED_CALLS) response.statusCode = pick([401, 429, 500], rig.random);
      else ledger.deliver(queue, text, String(headers['webhook-id']));
      response.end();
    };
    readText(response.req).then(answer, () => undefined);
  });
  return `http://127.0.0.1:${await listen(server)}`;
}

/** Reads the output of `--print json`. */
export function stdoutReader(ledger: Ledger, pace: PaceWatch): (chunk: Buffer) => void {
  let partLine = '';
  return (chunk) => {
    const lines = (partLine + chunk.toString()).split('\n');
    partLine = lines.pop()!;
    for (const line of lines) {
      // A killed process can leave half a line, which the next one prints again.
      const { id, queue, message } = JSON.parse(line.slice(line.lastIndexOf('{"id":'))) as Record<string, string>;
      pace.countInAll();
      ledger.deliver(queue!, message!, id!);
    }
  };
}

/** A worker whose handler sometimes throws. */
export function startWorker(rig: Rig, ledger: Ledger, url: string): void {
  const worker = new Worker<string>(
    ({ queue, body, id }) => {
      if (rig.random() < FAILED_HANDLERS) throw new Error('not this time');
      ledger.deliver(queue, body, id);
    },
    { url, onError: () => undefined },
  );
  onCleanUp(() => worker.stop());
}
