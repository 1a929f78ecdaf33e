import { Child, listen, until } from '@evenkeel/testing';
import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

const HTTP_PORTS = [4100, 4000, 4200, 8080, 8088];

// It keeps every port clear of those that other tests take, and of those that `fetch` refuses.
const offset = randomInt(300, 800);
const url = (port, path) => `http://127.0.0.1:${port + offset}${path}`;
const stats = async (port) => (await fetch(url(port, '/stats'))).json();

async function stillAnswering() {
  const outcomes = await Promise.allSettled(HTTP_PORTS.map((port) => fetch(url(port, '/healthz'))));
  return HTTP_PORTS.filter((_port, index) => outcomes[index].status === 'fulfilled');
}

async function startDemo() {
  const demo = Child.ofBin('evenkeel', ['--port-offset', offset]);
  await until(() => demo.hasExited || demo.stdout.includes(url(4100, '')));
  return demo;
}

test('puts all four services to work, and Ctrl-C leaves nothing behind', async () => {
  const demo = await startDemo();
  await until(() => demo.logged('the ordered server checked the order').length > 0);
  await until(() => demo.lines.includes('demo message 2, from the queue "emails"'));
  await until(async () => (await stats(4200)).processed > 0);
  expect((await fetch(url(8080, '/rates?from=USD&to=JPY'))).status).toBe(200);
  expect((await stats(8080)).quota.used).toBe(1);
  expect(demo.stderr).not.toMatch(/"level":"error"|demo request failed/);

  expect(await demo.kill('SIGINT')).toBe(0);
  expect(await stillAnswering()).toEqual([]);
});

test('the services end when it is killed', async () => {
  const demo = await startDemo();
  expect(await stillAnswering()).toEqual(HTTP_PORTS);
  await demo.kill();
  expect(await stillAnswering()).toEqual([]);
});

test('a port in use stops everything, with the way out', async () => {
  await listen(
    createServer((socket) => socket.destroy()),
    8088 + offset,
  );
  const demo = await startDemo();
  expect(await demo.exited).toBe(1);
  expect(demo.stderr).toMatch(/is in use[^]*--port-offset/);
});
