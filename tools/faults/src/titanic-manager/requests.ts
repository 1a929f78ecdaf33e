import { TitanicClient, TitanicError, TitanicWorker } from '@evenkeel/client/titanic';
import { setTimeout as sleep } from 'node:timers/promises';
import { Dealer } from 'zeromq';
import type { Rig } from '../rig';
import { closing, listen, Load, SENDS_AT_ONCE } from './load';

const RETRY_MS = 100;
const ANSWER_MS = 2000;
const FAILING_SHARE = 0.002;
const REPEAT = 'a repeat of an id';
const [READY, REQUEST, REPLY, DISCONNECT] = ['\x01', '\x02', '\x03', '\x05'];

const bodyOf = (index: number): string => String(index).padEnd(20 + (index % 400), '.');
const replyTo = (body: string): string => `${body} done`;

function checkReply(rig: Rig, index: number, reply: string): void {
  if (reply !== replyTo(bodyOf(index))) rig.violation('wrong', `request ${index} got "${reply.slice(0, 40)}"`);
}

/** Repeats a call under its id for as long as it is not confirmed, as the docs say. */
async function confirmed<Result>(call: (id?: string) => Promise<Result>): Promise<Result> {
  for (let id: string | undefined; ; await sleep(RETRY_MS)) {
    try {
      return await call(id);
    } catch (error) {
      if (!(error instanceof TitanicError) || !['refused', 'timeout'].includes(error.code)) throw error;
      id = error.id;
    }
  }
}

/** Requests through `evenkeel/titanic`, to two workers that now and then fail a first attempt. */
export function batchedLoad(rig: Rig, brokers: string[], perSecond: number): Load {
  for (let count = 0; count < 2; count++) {
    const handle = ({ id, attempt, body }: { id: string; attempt: number; body: Buffer }): string => {
      if (String(body) === REPEAT) rig.violation('repeated', `the id ${id} was taken twice`);
      if (attempt === 1 && rig.random() < FAILING_SHARE) throw new Error('failing once');
      return replyTo(String(body));
    };
    closing(new TitanicWorker('batched', handle, { broker: brokers, prefetch: 256 }));
  }
  const clients = [brokers, brokers.toReversed()].map((broker) => closing(new TitanicClient({ broker })));

  return new Load(rig, 'batched requests', perSecond, async (index) => {
    const client = clients[index % 2]!;
    const { id, body } = await confirmed(async (given) => {
      const reply = await client.request('batched', bodyOf(index), { id: given });
      if (given) client.forget(given);
      return reply;
    });
    checkReply(rig, index, String(body));
    if (index % 50 === 0) await confirmed(() => clients[1]!.send('batched', REPEAT, { id }));
    return true;
  });
}

function startPlainWorker(broker: string): void {
  const socket = new Dealer(SENDS_AT_ONCE);
  const send = (...frames: (string | Buffer)[]): void => void (socket.closed || socket.send(['', 'MDPW01', ...frames]));
  socket.events.on('handshake', () => send(READY, 'plain'));
  listen(socket, broker, ([, , command, address, , body]) => {
    if (String(command) === REQUEST) send(REPLY, address!, '', replyTo(String(body)));
    if (String(command) === DISCONNECT) send(READY, 'plain');
  });
}

/** Resolves with the answer's frames, or with none if it does not come. */
export type Ask = (service: string, ...frames: (string | Buffer)[]) => Promise<string[]>;

export function plainClient(broker: string): Ask {
  const socket = new Dealer(SENDS_AT_ONCE);
  const waiting = new Map<string, (frames: string[]) => void>();
  let count = 0;
  listen(socket, broker, ([tag, , , , ...frames]) => waiting.get(String(tag))?.(frames.map(String)));
  return (service, ...frames) =>
    new Promise((resolve) => {
      // A frame before the empty one comes back with the answer, as for a REQ socket that correlates.
      const tag = String(++count);
      const end = (answer: string[]): void => (waiting.delete(tag), clearTimeout(timer), resolve(answer));
      const timer = setTimeout(end, ANSWER_MS, []);
      waiting.set(tag, end);
      void socket.send([tag, '', 'MDPC01', service, ...frames]);
    });
}

/** `titanic.request`, `titanic.reply` and `titanic.close`. With two managers, the reply is read from the other. */
export function plainLoad(rig: Rig, brokers: string[], perSecond: number): Load {
  for (let count = 0; count < 8; count++) startPlainWorker(brokers[count % brokers.length]!);
  const clients = brokers.map(plainClient);

  return new Load(rig, 'plain Titanic requests', perSecond, async (index) => {
    const [submit, ask] = [clients[index % clients.length]!, clients[(index + 1) % clients.length]!];
    const [confirmation, id] = await submit('titanic.request', 'plain', bodyOf(index));
    if (confirmation === '400') rig.violation('wrong', `request ${index} was called invalid: ${id}`);
    if (confirmation !== '200') return false;
    for (let pauseMs = RETRY_MS; ; pauseMs = Math.min(2 * pauseMs, 1000)) {
      await sleep(pauseMs);
      const [status = '300', reply = ''] = await ask('titanic.reply', id!);
      if (status === '300') continue;
      if (status !== '200') throw new Error(`${id} was confirmed, and titanic.reply says ${status}`);
      checkReply(rig, index, reply);
      await ask('titanic.close', id!);
      return true;
    }
  });
}
