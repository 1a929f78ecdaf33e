import { once } from 'node:events';
import { WebSocket } from 'ws';

// The relay that most teams write: parse each message, keep early ones in a map, send each one that is next.

const [sourceUrl, targetUrl] = process.argv.slice(2) as [string, string];
const target = new WebSocket(targetUrl, { perMessageDeflate: false });
await once(target, 'open');

const streams = new Map<string, { next: number; early: Map<number, Buffer> }>();
new WebSocket(sourceUrl, { perMessageDeflate: false }).on('message', (data: Buffer) => {
  const { key, id } = JSON.parse(data.toString()) as { key: string; id: number };
  let stream = streams.get(key);
  if (!stream) streams.set(key, (stream = { next: 1, early: new Map() }));
  stream.early.set(id, data);
  for (let due = stream.early.get(stream.next); due; due = stream.early.get(stream.next)) {
    stream.early.delete(stream.next++);
    target.send(due, { binary: false });
  }
});
