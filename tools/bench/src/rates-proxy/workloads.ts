import { ONE_FRAME_CURRENCIES } from '@evenkeel/currencies';
import {
  freePort,
  REDIS,
  RedisCluster,
  RedisSentinels,
  RedisServer,
  startService,
  tempDir,
  until,
  type Program,
  type RunningService,
} from '@evenkeel/testing';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Contender, Workload } from '../workload';
import { wrk, WRK } from '../wrk';
import { bareServer, nginx, NGINX, ratesProxy, TOKEN, varnish, VARNISH, type Start } from './servers';

const NINE = ['AUD', 'CAD', 'CHF', 'EUR', 'GBP', 'JPY', 'NZD', 'SGD', 'USD'];
const ALL = ['--currencies', 'all'];
const CALLS_IN_A_DAY = 360;

interface Traffic {
  path: string;
  /** What the answer at `path` must hold. */
  pairs: string[];
  seconds: number;
  /** Writes a script for wrk, which then chooses the paths. */
  script?: () => string;
}

const onePair = (seconds: number): Traffic => ({ path: '/rates?pair=USDJPY', pairs: ['USDJPY'], seconds });

const randomLists = (currencies: readonly string[], seconds: number): Traffic => ({
  path: '/rates?pair=USDJPY&pair=EURGBP',
  pairs: ['EURGBP', 'USDJPY'],
  seconds,
  script() {
    const file = join(tempDir(), 'script.lua');
    const body = readFileSync(join(import.meta.dirname, 'random-lists.lua'), 'utf8');
    writeFileSync(file, `local codes = { '${currencies.join("', '")}' }\n${body}`);
    return file;
  },
});

/** Warms the server, loads it, and checks an answer. */
async function load(url: string, { path, pairs, seconds, script }: Traffic): Promise<number> {
  const authorization = `Bearer ${TOKEN}`;
  const args = ['--header', `authorization: ${authorization}`, ...(script ? ['--script', script()] : [])];
  await wrk(url + path, seconds - 1, args);
  const { perSecond } = await wrk(url + path, seconds, args);

  const answer = await fetch(url + path, { headers: { authorization } });
  const rates = (await answer.json()) as { from: string; to: string; price: number }[];
  const got = rates.filter(({ price }) => price > 0).map(({ from, to }) => from + to);
  if (got.sort().join() !== pairs.join()) throw new Error(`A wrong answer: ${JSON.stringify(rates)}`);
  return perSecond;
}

function contender(name: string, start: Start, traffic: Traffic, needs: Program[] = []): Contender {
  return {
    name,
    needs: [WRK, ...needs],
    async run() {
      const mock = await startService('one-frame-mock', ['--quota', 'none']);
      const value = await load(await start(new URL(mock.url)), traffic);
      const { calls } = await mock.json<{ calls: number }>('/stats');
      if (name.startsWith('rates-proxy') && calls !== 1) throw new Error(`It made ${calls} upstream calls.`);
      return { value, note: `upstream calls: ${calls.toLocaleString('en')}` };
    },
  };
}

/** It outlives the clean-up of a run, since it takes longer to make than to measure. */
let fullHistory: { mockPort: number; dataDir: string } | undefined;

/** Makes a day's calls for all currencies, at speed and once, and returns the flags that find them again. */
async function withFullHistory(): Promise<string[]> {
  const { mockPort, dataDir } = fullHistory ?? {
    mockPort: await freePort(),
    dataDir: mkdtempSync(join(tmpdir(), 'evenkeel-')),
  };
  const mock = await startService('one-frame-mock', ['--port', mockPort, '--quota', 'none']);
  const flags = ['--one-frame-url', mock.url, '--data-dir', dataDir, '--daily-quota', '100000000', ...ALL];
  if (fullHistory) return flags;

  process.on('exit', () => rmSync(dataDir, { recursive: true, force: true }));
  const proxy = await startService('rates-proxy', [...flags, '--refresh-timeout', '10ms']);
  while ((await mock.json<{ calls: number }>('/stats')).calls < CALLS_IN_A_DAY) await proxy.json('/rates?pair=USDJPY');
  await until(async () => (await proxy.json<unknown[]>('/rates/history?pair=EURJPY')).length >= CALLS_IN_A_DAY);
  await proxy.stop();
  fullHistory = { mockPort, dataDir };
  return flags;
}

async function startOn(flags: string[]): Promise<RunningService> {
  const proxy = await startService('rates-proxy', flags);
  await proxy.json('/rates?pair=EURJPY');
  return proxy;
}

const conversions: Traffic = {
  path: '/convert?from=USD&to=AUD,CAD,CHF,EUR,GBP,JPY,NZD,SGD&amount=1234.56',
  pairs: NINE.slice(0, -1).map((to) => `USD${to}`),
  seconds: 2,
};

export const workloads: Workload[] = [
  {
    name: 'One pair, 64 connections',
    unit: 'req/s',
    better: 'higher',
    ours: [contender('rates-proxy, with a token', ratesProxy(), onePair(3))],
    peers: [contender('Bare node:http, fixed body', bareServer, onePair(3))],
    others: [contender('nginx', nginx, onePair(2), [NGINX]), contender('Varnish', varnish, onePair(2), [VARNISH])],
    target: 0.8,
  },
  {
    name: 'Random lists of 1 to 10 pairs',
    unit: 'req/s',
    better: 'higher',
    ours: [contender('rates-proxy', ratesProxy(), randomLists(NINE, 3))],
    peers: [contender('nginx proxy_cache', nginx, randomLists(NINE, 3), [NGINX])],
    target: 2,
  },
  {
    name: 'Growth: random lists over 162 currencies',
    unit: 'req/s',
    better: 'higher',
    ours: [
      contender(
        'rates-proxy, 162',
        ratesProxy(() => ALL),
        randomLists(ONE_FRAME_CURRENCIES, 2),
      ),
    ],
    peers: [contender('rates-proxy, 9', ratesProxy(), randomLists(NINE, 2))],
    target: 0.67,
  },
  {
    name: 'Convert an amount to 8 currencies',
    unit: 'req/s',
    better: 'higher',
    ours: [contender('rates-proxy', ratesProxy(), conversions)],
  },
  {
    name: 'One pair, by store',
    unit: 'req/s',
    better: 'higher',
    ours: [
      contender(
        'rates-proxy on Redis',
        ratesProxy(async () => ['--redis-url', (await RedisServer.start()).url]),
        onePair(2),
        [REDIS],
      ),
      contender(
        'rates-proxy on Sentinel',
        ratesProxy(async () => (await RedisSentinels.start()).flags),
        onePair(2),
        [REDIS],
      ),
      contender(
        'rates-proxy on Cluster',
        ratesProxy(async () => (await RedisCluster.start()).flags),
        onePair(2),
        [REDIS],
      ),
    ],
    peers: [contender('rates-proxy on SQLite', ratesProxy(), onePair(2))],
  },
  {
    name: 'Peak memory under load, 162 currencies and a full history',
    unit: 'MiB',
    better: 'lower',
    ours: [
      {
        name: 'rates-proxy',
        needs: [WRK],
        async run() {
          const proxy = await startOn(await withFullHistory());
          await load(proxy.url, randomLists(ONE_FRAME_CURRENCIES, 3));
          return proxy.residentMiB('peak');
        },
      },
    ],
    target: 200,
  },
  {
    name: 'Start to first rate, 162 currencies and a full history',
    unit: 'ms',
    better: 'lower',
    ours: [
      {
        name: 'rates-proxy',
        async run() {
          const flags = await withFullHistory();
          const startMs = performance.now();
          await startOn(flags);
          return performance.now() - startMs;
        },
      },
    ],
    target: 2000,
  },
];
