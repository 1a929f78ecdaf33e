import Denque from 'denque';
import { Router } from 'zeromq';

// The frames of a Titanic request with nothing behind them: no store, no ids, no leases and no checks.
const socket = new Router({ sendTimeout: 0, sendHighWaterMark: 0 });
await socket.bind('tcp://127.0.0.1:*');
console.log(socket.lastEndpoint);

const confirmation = [Buffer.from('200'), Buffer.alloc(32, 'f')];
const request = ['', 'MDPW01', '\x02', 'address', ''].map((frame) => Buffer.from(frame));
const [idle, bodies] = [new Denque<Buffer>(), new Denque<Buffer>()];
for await (const frames of socket) {
  const isFromWorker = frames[3]!.length === 1;
  if (isFromWorker) {
    idle.push(frames[0]!);
  } else {
    bodies.push(frames[5]!);
    void socket.send([...frames.slice(0, 4), ...confirmation]);
  }
  if (idle.length > 0 && bodies.length > 0) void socket.send([idle.shift()!, ...request, bodies.shift()!]);
}
