import { Child, freePort, onCleanUp, onPath, startService, tempDir, until, type Program } from '@evenkeel/testing';
import { execFileSync } from 'node:child_process';
import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const NGINX: Program = { name: 'nginx', find: () => onPath('nginx'), apt: 'nginx', brew: 'nginx' };
export const VARNISH: Program = { name: 'Varnish', find: () => onPath('varnishd'), apt: 'varnish', brew: 'varnish' };

export const TOKEN = 'benchmark';

/** Starts a server in front of the mock at `upstream`, and returns its URL. */
export type Start = (upstream: URL) => Promise<string>;

/** Every server gets one core, where the system can arrange that. */
function onOneCore(command: string, args: (string | number)[]): Child {
  const child = onPath('taskset') ? new Child('taskset', ['-c', 0, command, ...args]) : new Child(command, args);
  // The workers of nginx and Varnish would outlive a master that is killed.
  onCleanUp(() => child.stop());
  return child;
}

async function served(port: number): Promise<string> {
  const url = `http://127.0.0.1:${port}`;
  await until(async () => (await fetch(`${url}/healthz`)).ok);
  return url;
}

/** nginx and Varnish give up root before they use it. */
function openFolder(): string {
  const folder = tempDir();
  chmodSync(folder, 0o755);
  return folder;
}

export const ratesProxy =
  (flags: () => Promise<string[]> | string[] = () => []): Start =>
  async (upstream) => {
    const args = ['--one-frame-url', upstream.href, '--api-token', TOKEN, ...(await flags())];
    const { url, process } = await startService('rates-proxy', args);
    if (onPath('taskset')) execFileSync('taskset', ['--all-tasks', '-cp', '0', String(process.pid)]);
    return url;
  };

export const bareServer: Start = async (upstream) => {
  const port = await freePort();
  const answer = await fetch(`${upstream.href}rates?pair=USDJPY`, { headers: { token: 'demo' } });
  const script = join(import.meta.dirname, 'bare-server.ts');
  onOneCore(process.execPath, ['--import', 'tsx', script, port, await answer.text()]);
  return served(port);
};

export const nginx: Start = async (upstream) => {
  const [port, folder] = [await freePort(), openFolder()];
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (it) => `${it}_temp_path ${folder}/${it};`,
  );
  const config = `
    daemon off;
    pid ${folder}/pid;
    events {}
    http {
      access_log off;
      keepalive_requests 100000000;
      ${temporary.join(' ')}
      proxy_cache_path ${folder}/cache levels=1:2 keys_zone=rates:64m use_temp_path=off;
      upstream mock { server ${upstream.host}; keepalive 64; }
      server {
        listen 127.0.0.1:${port};
        location / {
          proxy_pass http://mock;
          proxy_http_version 1.1;
          proxy_set_header Connection "";
          proxy_set_header token demo;
          proxy_cache rates;
          proxy_cache_valid 200 4m;
        }
      }
    }`;
  writeFileSync(join(folder, 'nginx.conf'), config);
  onOneCore('nginx', ['-e', 'stderr', '-p', folder, '-c', 'nginx.conf']);
  return served(port);
};

export const varnish: Start = async (upstream) => {
  const [port, folder] = [await freePort(), openFolder()];
  const config = `
    vcl 4.1;
    backend mock { .host = "${upstream.hostname}"; .port = "${upstream.port}"; }
    sub vcl_recv { unset req.http.authorization; set req.http.token = "demo"; }
    sub vcl_backend_response { set beresp.ttl = 4m; }`;
  const file = join(folder, 'rates.vcl');
  writeFileSync(file, config);
  onOneCore('varnishd', ['-F', '-a', `127.0.0.1:${port}`, '-T', 'none', '-f', file, '-n', join(folder, 'work')]);
  return served(port);
};
