import {
  choice,
  duration,
  group,
  integer,
  list,
  option,
  text,
  timeout,
  toggle,
  token,
  url,
  type Command,
  type SettingsOf,
} from '@evenkeel/config';
import { checkRedisSettings, redisOptions } from '@evenkeel/redis';
import { serviceOptions } from '@evenkeel/service';
import { refreshesPerDay, type Rules } from './cache/rules';
import { frankfurter } from './providers/frankfurter';
import { oneFrame } from './providers/one-frame';
import { openExchangeRates } from './providers/open-exchange-rates';
import type { UpstreamOptions } from './providers/upstream';

const PROVIDERS = { 'one-frame': oneFrame, 'open-exchange-rates': openExchangeRates, frankfurter };
const DEFAULT_CURRENCIES = ['AUD', 'CAD', 'CHF', 'EUR', 'GBP', 'JPY', 'NZD', 'SGD', 'USD'];

const providerName = choice(Object.keys(PROVIDERS) as (keyof typeof PROVIDERS)[]);
const byProvider = (...values: string[]): string => `By provider: ${values.join(', ')}.`;

const options = {
  ...group('Upstream', {
    provider: option(providerName, 'Where rates come from.', 'one-frame'),
    providerUrl: option(url('http', 'https'), "The provider's address, if not its public one."),
    providerKey: option(token, "The provider's key: the App ID of Open Exchange Rates."),
    oneFrameUrl: option(url('http', 'https'), "One-Frame's address.", oneFrame.url),
    oneFrameToken: option(token, "One-Frame's token.", 'demo'),
    currencies: list(text('CODES'), `Codes to serve, or "all". If none: ${DEFAULT_CURRENCIES.join(' ')}.`, {
      commas: true,
    }),
  }),
  ...group('Cache', {
    expirationTimeoutMs: option(timeout, `Past this age a rate is never served. ${byProvider('5m', '3h', '7d')}`),
    refreshTimeoutMs: option(timeout, `Time between calls while rates are read. ${byProvider('4m', '1h', '1h')}`),
    waitTimeoutMs: option(timeout, 'The deadline of an upstream call, and the longest that a client waits.', '10s'),
    dailyQuota: option(integer(1), `The most upstream calls in any 24 hours. ${byProvider('1000', '32', '500')}`),
    historyMs: option(duration, 'How far back /rates/history and /calls reach.', '24h'),
    publicRates: toggle('Open /rates, all below it and /convert to any site, with no token.'),
  }),
  ...group('Replicas', redisOptions),
  ...serviceOptions('rates-proxy', 8080),
};

export type Settings = SettingsOf<typeof options>;

export function rulesOf(settings: Settings): Rules {
  const { defaults } = PROVIDERS[settings.provider];
  return {
    expirationMs: settings.expirationTimeoutMs ?? defaults.expirationMs,
    refreshMs: settings.refreshTimeoutMs ?? defaults.refreshMs,
    waitMs: settings.waitTimeoutMs,
    dailyQuota: settings.dailyQuota ?? defaults.dailyQuota,
  };
}

export function currenciesOf({ currencies, provider }: Settings): readonly string[] {
  const codes = [...new Set(currencies.flatMap((it) => it.toUpperCase().match(/[^\s;]+/g) ?? []))].sort();
  // Beside other codes, ALL is the Albanian lek.
  if (codes.join() === 'ALL') return PROVIDERS[provider].currencies;
  return codes.length > 0 ? codes : DEFAULT_CURRENCIES;
}

export function upstreamOf(settings: Settings): UpstreamOptions {
  const provider = PROVIDERS[settings.provider];
  const isOneFrame = provider === oneFrame;
  return {
    provider,
    url: settings.providerUrl ?? (isOneFrame ? settings.oneFrameUrl : provider.url),
    key: settings.providerKey ?? (isOneFrame ? settings.oneFrameToken : ''),
    currencies: currenciesOf(settings),
    waitMs: settings.waitTimeoutMs,
  };
}

function check(settings: Settings): string[] {
  const { provider, key, currencies } = upstreamOf(settings);
  const unknown = currencies.filter((code) => !provider.currencies.includes(code));
  const rules = rulesOf(settings);
  const { expirationMs, refreshMs, waitMs, dailyQuota } = rules;
  const expiration = `--expiration-timeout (${expirationMs / 1000}s)`;
  const refresh = `--refresh-timeout (${refreshMs / 1000}s)`;
  const problems = [
    provider.needsKey && !key && `--provider ${settings.provider} needs --provider-key`,
    unknown.length > 0 && `--currencies: ${settings.provider} has no ${unknown.join(', ')}`,
    currencies.length < 2 && '--currencies: a rate needs two',
    refreshMs >= expirationMs && `${refresh} must be less than ${expiration}`,
    refreshMs < expirationMs &&
      waitMs >= expirationMs - refreshMs &&
      `--wait-timeout (${waitMs / 1000}s) must be less than ${expiration} minus ${refresh}`,
    refreshesPerDay(rules) > dailyQuota &&
      `${refresh} needs ${refreshesPerDay(rules)} calls a day, and --daily-quota is ${dailyQuota}`,
  ];
  return [...problems.filter((problem) => typeof problem === 'string'), ...checkRedisSettings(settings)];
}

export const command: Command<typeof options> = {
  name: 'rates-proxy',
  summary: 'Serves fresh exchange rates to any number of clients, within the quota of one metered provider.',
  envPrefix: 'RATES_',
  options,
  check,
  examples: {
    'In front of One-Frame, or its mock': 'rates-proxy --one-frame-url http://127.0.0.1:8088 --one-frame-token demo',
    'Real rates, with no key': 'rates-proxy --provider frankfurter --currencies USD,EUR,GBP,JPY,INR',
    'One of several replicas that share a budget':
      'rates-proxy --provider open-exchange-rates --provider-key APP_ID --redis-url redis://127.0.0.1',
  },
};
