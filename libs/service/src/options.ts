import {
  addressOptions,
  choice,
  fileContent,
  group,
  list,
  option,
  text,
  toggle,
  token,
  valueType,
  type SettingsOf,
} from '@evenkeel/config';
import { LOG_LEVELS } from '@evenkeel/logging';
import { isLoopback } from './access';

/** The injection token of a service's settings. */
export const SETTINGS = Symbol('settings');

const origin = valueType('ORIGIN', 'a site such as https://shop.example', (site) =>
  /^https?:\/\/[^*]+$/i.test(site) ? URL.parse(site)?.origin : undefined,
);

const hostName = valueType('NAME', 'a host name such as queue.internal', (it) => URL.parse(`http://${it}`)?.hostname);

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- the settings' type is inferred from this
export const serviceOptions = (name: string, port: number) => ({
  ...group('HTTP and access', {
    ...addressOptions(port),
    apiToken: option(token, 'Require "Authorization: Bearer TOKEN" on all but /healthz and /readyz.'),
    allowAnonymous: toggle('Listen beyond loopback with no token.'),
    allowedHost: list(hostName, 'With no token, answer to this host name besides localhost, and to no other.', {
      commas: true,
    }),
    corsOrigin: list(origin, 'Let pages of this site call the service.', { commas: true }),
    tlsCert: option(fileContent, 'Certificate chain in PEM, to serve HTTPS and WSS.'),
    tlsKey: option(fileContent, 'Its private key in PEM.'),
  }),
  dataDir: option(text('FOLDER'), 'Where data is stored.', `./data/${name}`),
  logLevel: option(choice(LOG_LEVELS), 'The least that is logged, to stderr.', 'info'),
});

export type ServiceOptions = ReturnType<typeof serviceOptions>;
export type ServiceSettings = SettingsOf<ServiceOptions>;

export function checkServiceSettings({ host, apiToken, allowAnonymous, tlsCert, tlsKey }: ServiceSettings): string[] {
  const problems: string[] = [];
  if (!isLoopback(host) && !apiToken && !allowAnonymous) {
    problems.push(`--host ${host} is open to other machines: set --api-token, or accept that with --allow-anonymous`);
  }
  if (!tlsCert !== !tlsKey) problems.push('--tls-cert and --tls-key go together');
  return problems;
}
