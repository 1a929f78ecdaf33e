import type { Log } from '@evenkeel/logging';
import { Reply } from 'zeromq';

const Z85 = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#';

export interface CurveOptions {
  curveServer: true;
  curveSecretKey: string;
  zapDomain: string;
  zapEnforceDomain: true;
}

/** A key as it is written (ZeroMQ RFC 32). zeromq has no call for this. */
function z85(key: Buffer): string {
  let text = '';
  for (let at = 0; at + 4 <= key.length; at += 4) {
    for (let power = 4; power >= 0; power--) text += Z85[Math.floor(key.readUInt32BE(at) / 85 ** power) % 85];
  }
  return text;
}

/** Answers libzmq's question whether a key may connect (ZeroMQ RFC 27). Without it, CURVE lets any key in. */
export class Curve {
  /** With the domain enforced, a socket refuses everybody if this handler is gone. */
  readonly options: CurveOptions;

  private readonly socket = new Reply({ linger: 0 });

  constructor(
    curveSecretKey: string,
    private readonly allowed: string[],
    private readonly log: Log,
  ) {
    this.options = { curveServer: true, curveSecretKey, zapDomain: 'titanic-manager', zapEnforceDomain: true };
  }

  /** Call it before any socket is bound. */
  async open(): Promise<void> {
    await this.socket.bind('inproc://zeromq.zap.01');
    void this.serve();
  }

  close(): void {
    this.socket.close();
  }

  private async serve(): Promise<void> {
    for await (const [version, request, , address, , mechanism, key] of this.socket) {
      const publicKey = String(mechanism) === 'CURVE' && key ? z85(key) : '';
      const isAllowed = this.allowed.includes(publicKey);
      if (!isAllowed) this.log.warn('key refused', { publicKey, address: String(address) });
      await this.socket.send([version!, request!, isAllowed ? '200' : '400', '', '', '']);
    }
  }
}
