import { wire } from '@evenkeel/client/titanic';
import type { Requests, Submission } from '../requests';
import type { Peer } from './peer';
import type { Watchers } from './watchers';
import type { Workforce } from './workforce';

/** The commands of `evenkeel/titanic`, each of which carries many records. */
export class BatchedProtocol {
  constructor(
    private readonly requests: Requests,
    private readonly workforce: Workforce,
    private readonly watchers: Watchers,
  ) {}

  /** Returns what is wrong with the message, if anything. */
  receive(peer: Peer, [name, packed]: Buffer[]): string | undefined {
    const command = String(name) as wire.Command;
    const records = packed && wire.readRecords(command, packed);
    if (!records) return 'expected a batched command and a frame of its records';
    if (command === 'SUBMIT') return void this.submit(peer, records);

    this.workforce.hear(peer);
    let problem: string | undefined;
    while (records.more) problem = this.take(peer, command, records) ?? problem;
    return problem;
  }

  private take(peer: Peer, command: wire.Command, record: wire.Fields): string | undefined {
    const first = record.text();
    switch (command) {
      case 'DONE':
        return this.workforce.reply(peer, first, record.bytes());
      case 'FAIL':
        return void this.workforce.fail(peer, first, record.text());
      case 'EXTEND':
        return void this.workforce.extend(peer, first);
      case 'READY': {
        const prefetch = Number(/^\d+$/.exec(record.text())?.[0]);
        return prefetch <= wire.MAX_PREFETCH
          ? this.workforce.ready(peer, first, prefetch)
          : `prefetch is 0 to ${wire.MAX_PREFETCH}`;
      }
      case 'WATCH':
      case 'CLOSE': {
        const id = wire.canonicalId(first);
        if (id === undefined) return wire.ID_RULE;
        // A reply that could not be closed goes with its retention.
        return void (command === 'WATCH'
          ? this.watchers.addAndCheck(peer, id)
          : this.requests.close(id).catch(() => undefined));
      }
      default:
        return `only the manager sends ${command}`;
    }
  }

  private submit(peer: Peer, records: wire.Fields): void {
    const submissions: Submission[] = [];
    while (records.more) {
      submissions.push({
        id: records.text(),
        service: records.word(),
        keepsReply: records.word() !== 'send',
        body: records.bytes(),
      });
    }
    // Bodies are views of the whole batch, which one that waits for a slow service would keep in memory.
    if (submissions.some(({ service }) => service !== submissions[0]!.service))
      for (const submission of submissions) submission.body = Buffer.from(submission.body);
    this.requests.submit(submissions, (receipts) =>
      receipts.forEach((receipt, index) => {
        const { id, keepsReply } = submissions[index]!;
        if (typeof receipt !== 'string')
          return peer.outbox.add('STORED', id, receipt.kind === 'invalid' ? '400' : '500', receipt.detail);
        peer.outbox.add('STORED', id, '200', '');
        if (keepsReply) void this.watchers[receipt === 'stored' ? 'add' : 'addAndCheck'](peer, wire.canonicalId(id)!);
      }),
    );
  }
}
