import { Child, describeWith, POSTGRES, PostgresServer, programPath, REDIS, tempDir, until } from '@evenkeel/testing';
import { validate } from 'dockerfile-utils';
import { randomInt } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';

const withDefaults = (text) => text.replace(/(?<!\$)\$\{\w+:?-([^}]*)\}/g, '$1').replaceAll('$$', '$');
const { services } = parse(withDefaults(readFileSync('docker-compose.yml', 'utf8')), { merge: true });
const names = Object.keys(services);

test('the Dockerfile lints clean, and ends as a user that is not root', () => {
  const dockerfile = readFileSync('Dockerfile', 'utf8');
  expect(validate(dockerfile)).toEqual([]);
  expect(dockerfile.match(/^USER .*/gm).at(-1)).toBe('USER node');
});

test.each(names)('%s publishes on loopback only, and is not run as root', (name) => {
  const { ports = [], build, user } = services[name];
  expect(ports.filter((port) => !port.startsWith('127.0.0.1:'))).toEqual([]);
  expect(build ? 'node' : user).toMatch(/^(node|redis|postgres)$/);
});

test.each(names.filter((name) => /^redis-server/.test(services[name].command)))('%s syncs every write', (name) => {
  expect(services[name].command).toContain('--appendonly yes --appendfsync always');
});

/** Compose without an engine: each service is a local process, with a loopback address of its own for its name. */
class LocalCompose {
  subnet = `127.${randomInt(1, 255)}.${randomInt(1, 255)}`;
  running = new Map();

  address = (name) => `${this.subnet}.${names.indexOf(name) + 1}`;
  url = (name, path) => `http://${this.address(name)}:${services[name].environment.HEALTH_PORT}${path}`;
  stats = async (name) => (await fetch(this.url(name, '/stats'))).json();

  localize(text, name) {
    const self = this.address(name);
    return text
      .replace('--bind 0.0.0.0', `$& --bind-source-addr ${self} --protected-mode no`)
      .replace(/0\.0\.0\.0|127\.0\.0\.1/g, self)
      .replace(/^postgres:.*/, () => this.postgres.url)
      .replace(new RegExp(`(?<=[ /])(${names.join('|')})(?=:\\d| \\d| cluster)`, 'g'), (it) => this.address(it))
      .replace('redis-server', programPath(REDIS));
  }

  run(name, command, localize = (text) => this.localize(text, name)) {
    const [program, ...args] = (typeof command === 'string' ? ['sh', '-c', `exec ${command}`] : command).map(localize);
    const env = Object.fromEntries(
      Object.entries(services[name].environment ?? {}).map(([key, it]) => [key, localize(it)]),
    );
    const isOurs = services[name].build && program !== 'node';
    return isOurs ? Child.ofBin(program, args, { env }) : new Child(program, args, { env, cwd: tempDir() });
  }

  up(name) {
    if (!this.running.has(name)) this.running.set(name, this.start(name));
    return this.running.get(name);
  }

  async start(name) {
    // Its image has no command of ours to try.
    if (name === 'postgres') return (this.postgres = await PostgresServer.start());
    const { command, healthcheck, depends_on: needs = [], restart } = services[name];
    await Promise.all((Array.isArray(needs) ? needs : Object.keys(needs)).map((it) => this.up(it)));

    const child = this.run(name, command);
    const isHealthy = async () => (await this.run(name, healthcheck.test.slice(1)).exited) === 0;
    if (healthcheck) await until(async () => child.hasExited || isHealthy());
    const isWell = restart ? !child.hasExited : (await child.exited) === 0;
    if (!isWell) throw new Error(`${name} ended:\n${child.stdout}${child.stderr}`);
    return child;
  }

  async delivers(name) {
    const child = await this.up(name);
    await until(async () => (await fetch(this.url(name, '/receive-message?message=hello'))).ok);
    return until(() => child.lines[0]);
  }
}

// Only Linux answers on all of 127.0.0.0/8.
(process.platform === 'linux' ? describe : describe.skip)('on Linux', () =>
  describeWith([REDIS, POSTGRES], 'each compose service, as a local process', () => {
    test('its settings are accepted as written, open addresses and all', async () => {
      for (const name of names.filter((it) => services[it].build)) {
        const child = new LocalCompose().run(name, [...services[name].command, '--xyzzy'], String);
        await child.exited;
        expect(child.stderr.split('\n').slice(1, -2)).toEqual(['  --xyzzy: no such setting']);
      }
    });

    test('the default services, with the demo and stream profiles', async () => {
      const compose = new LocalCompose();
      await compose.up('demo');
      await Promise.all([compose.up('ws-reorderer'), compose.up('reorderer-on-stream')]);
      await until(async () => (await compose.stats('ws-reorderer')).forwarded > 0);
      await until(async () => (await compose.stats('reorderer-on-stream')).forwarded > 0);
      await until(async () => (await compose.stats('queue-processor')).delivered > 0);
      await until(async () => (await compose.stats('titanic-manager')).processed > 0);
      expect((await fetch(compose.url('rates-proxy', '/rates?pair=USDJPY'))).status).toBe(200);
    });

    test('the sentinel and cluster profiles', async () => {
      const compose = new LocalCompose();
      const printed = await Promise.all([compose.delivers('queue-on-sentinel'), compose.delivers('queue-on-cluster')]);
      expect(printed).toEqual(['hello', 'hello']);
    });

    test('the postgres profile', async () => {
      const compose = new LocalCompose();
      await compose.up('titanic-on-postgres');
      const url = compose.url('titanic-on-postgres', '/services/echo/requests');
      expect(await (await fetch(url, { method: 'POST', body: 'hello' })).json()).toHaveProperty('id');
    });
  }),
);
