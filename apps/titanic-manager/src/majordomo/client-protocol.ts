import { wire } from '@evenkeel/client/titanic';
import { messageOf } from '@evenkeel/logging';
import type { Broker } from '../broker';
import { outcomeOf, type Requests } from '../requests';
import type { PlainRequests } from './plain-requests';

const OK = Buffer.from('200');

type Answer = (...frames: wire.Field[]) => void;

/** What MDP clients ask for: MMI (ZeroMQ RFC 8), Titanic (RFC 9), or a service. Status frames hold only the code. */
export class ClientProtocol {
  constructor(
    private readonly broker: Broker,
    private readonly requests: Requests,
    private readonly plainRequests: PlainRequests,
  ) {}

  /** Returns what is wrong with the request, if anything. */
  receive(service: string, frames: Buffer[], answer: Answer): string | undefined {
    switch (service) {
      case 'titanic.request':
        return this.submit(frames, answer);
      case 'titanic.reply':
      case 'titanic.close':
        this.follow(service, wire.canonicalId(frames[0]?.toString() ?? ''), answer).catch((error: unknown) =>
          // The guide's clients give up on 500, and a reply that cannot be read just now is still safe.
          service === 'titanic.reply' ? answer('300') : answer('500', messageOf(error)),
        );
        return undefined;
      case 'mmi.service':
        return void answer(this.isServed(String(frames[0])) ? '200' : '404');
      default:
        return /^(mmi|titanic)\./.test(service) ? void answer('501') : this.pass(service, frames, answer);
    }
  }

  private isServed(service: string): boolean {
    return (
      /^titanic\.(request|reply|close)$/.test(service) ||
      Boolean(this.broker.lanes.find('service', service)?.pool.peers)
    );
  }

  private submit([service, ...frames]: Buffer[], answer: Answer): undefined {
    const id = wire.newId();
    this.requests.submit(
      [{ id, service: service?.toString() ?? '', body: wire.pack(frames), keepsReply: true }],
      ([receipt]) => {
        if (typeof receipt !== 'object') return answer(OK, Buffer.from(id));
        if (receipt.kind === 'invalid') this.broker.malformed('broker', receipt.detail);
        answer(receipt.kind === 'invalid' ? '400' : '500', receipt.detail);
      },
    );
  }

  private async follow(service: string, id: string | undefined, answer: Answer): Promise<void> {
    if (service === 'titanic.close') {
      if (id !== undefined) await this.requests.close(id);
      return answer('200');
    }
    const { status, body } = outcomeOf(id === undefined ? undefined : await this.requests.read(id));
    answer(status, ...(typeof body === 'string' ? [] : wire.unpack(body)));
  }

  private pass(service: string, frames: Buffer[], answer: Answer): string | undefined {
    if (!wire.isServiceName(service)) return wire.SERVICE_RULE;
    const body = wire.pack(frames);
    const problem = wire.whyBadBody(body);
    if (problem) return problem;
    const lane = this.broker.lanes.admit('service', service);
    const isTaken = lane && this.plainRequests.add(lane, body, (reply) => answer(...wire.unpack(reply)));
    return isTaken ? undefined : 'too many plain requests or services are waiting, so it is dropped';
  }
}
