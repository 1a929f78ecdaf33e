import { timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import type { ServiceSettings } from './options';
import { Problem } from './problem';

const PROBES = ['/healthz', '/readyz'];

/** The pages hold no data and change nothing, so a link from another site may lead to them. */
export const opensPage = ({ headers }: IncomingMessage, path: string): boolean =>
  (path === '/' || path === '/docs') && headers.accept?.includes('text/html') === true;

export const isLoopback = (host: string): boolean =>
  /^(127(\.\d{1,3}){3}|::1|\[::1\]|([\w-]+\.)*localhost\.?)$/i.test(host);

export function pathOf({ url = '' }: IncomingMessage): string {
  const mark = url.indexOf('?');
  return mark < 0 ? url : url.slice(0, mark);
}

/** Browsers send `Sec-Fetch-Site` only to loopback and HTTPS. Elsewhere the page's own address gives it away. */
function isFromAnotherSite({ 'sec-fetch-site': site, origin, referer, host }: IncomingHttpHeaders): boolean {
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  const page = origin ?? referer;
  return page !== undefined && URL.parse(page)?.host !== host?.toLowerCase();
}

/** Decides who may make a request. The HTTP edge asks for each one; a WebSocket gateway asks for its upgrades. */
export class Access {
  private readonly token: Buffer | undefined;
  private readonly checksHost: boolean;
  private lastGoodHost: string | undefined;
  private isPublic: (path: string) => boolean = () => false;

  constructor(private readonly settings: Pick<ServiceSettings, 'host' | 'apiToken' | 'allowedHost' | 'corsOrigin'>) {
    this.token = settings.apiToken === undefined ? undefined : Buffer.from(settings.apiToken);
    // A site that points its own name at us (DNS rebinding) passes for the same origin, but it has no token.
    this.checksHost = !this.token && (isLoopback(settings.host) || settings.allowedHost.length > 0);
  }

  get admitsSites(): boolean {
    return this.settings.corsOrigin.length > 0;
  }

  /** Opens read-only paths to everybody: no token, any site. */
  makePublic(isPublic: (path: string) => boolean): void {
    this.isPublic = isPublic;
  }

  /** The value for `Access-Control-Allow-Origin`, if another site may read the answer. */
  allowedOrigin({ headers: { origin } }: IncomingMessage, path: string): string | undefined {
    if (this.isPublic(path)) return '*';
    return origin !== undefined && this.settings.corsOrigin.includes(origin) ? origin : undefined;
  }

  refusal(request: IncomingMessage, path = pathOf(request)): Problem | undefined {
    const { headers } = request;
    if (this.isPublic(path) || PROBES.includes(path)) return undefined;
    if (this.checksHost && !this.isGoodHost(headers.host)) {
      return new Problem(403, 'The Host header does not name this machine. Add it with --allowed-host.');
    }
    if (isFromAnotherSite(headers) && !this.allowedOrigin(request, path) && !opensPage(request, path)) {
      return new Problem(403, 'Pages of other sites may not call this service. Let one in with --cors-origin.');
    }
    if (this.token && !holdsToken(headers.authorization, this.token)) {
      const detail = headers.authorization ? 'The token is wrong.' : 'Send the token as "Authorization: Bearer TOKEN".';
      return new Problem(401, detail, { 'www-authenticate': 'Bearer' });
    }
    return undefined;
  }

  private isGoodHost(host: string | undefined): boolean {
    if (host === undefined || host === this.lastGoodHost) return true;
    const name = host.replace(/:\d*$/, '').toLowerCase();
    if (!isLoopback(name) && !this.settings.allowedHost.includes(name)) return false;
    this.lastGoodHost = host;
    return true;
  }
}

function holdsToken(authorization = '', token: Buffer): boolean {
  const given = Buffer.from(/^bearer +(.+)/i.exec(authorization)?.[1] ?? '', 'latin1');
  return given.length === token.length && timingSafeEqual(given, token);
}
