import { Publisher, Pull, Push, type Writable } from 'zeromq';

// DigitalPy's four sockets with nothing between them: no store, no parsing and no acknowledgements.
const sockets = {
  intake: new Pull(),
  dispatch: new Push({ sendHighWaterMark: 0 }),
  pull: new Pull(),
  pub: new Publisher({ sendHighWaterMark: 0 }),
};
const endpoints: Record<string, string | null> = {};
for (const [name, socket] of Object.entries(sockets)) {
  await socket.bind('tcp://127.0.0.1:*');
  endpoints[name] = socket.lastEndpoint;
}
console.log(JSON.stringify(endpoints));

async function relay(from: Pull, to: Writable): Promise<void> {
  for await (const [frame] of from) await to.send(frame!);
}
await Promise.all([relay(sockets.intake, sockets.dispatch), relay(sockets.pull, sockets.pub)]);
