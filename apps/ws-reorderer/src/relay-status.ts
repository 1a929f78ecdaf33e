import { exposeMetrics, SETTINGS, Status } from '@evenkeel/service';
import { Inject, Injectable } from '@nestjs/common';
import { Registry } from 'prom-client';
import { Relay } from './relay';
import type { Settings } from './settings';

@Injectable()
export class RelayStatus extends Status {
  constructor(
    @Inject(SETTINGS) private readonly settings: Settings,
    private readonly relay: Relay,
    registry: Registry,
  ) {
    super();
    const { tally, events, setAside, sequencer, subscribers } = relay;
    exposeMetrics(registry, {
      reorderer_received_total: ['Frames read from the sources.', () => tally.received],
      reorderer_forwarded_total: ['Messages written in order.', () => tally.forwarded],
      reorderer_duplicates_total: ['Copies that were dropped.', () => tally.duplicates],
      reorderer_set_aside_total: ['Messages set aside.', () => setAside.count],
      reorderer_ignored_total: ['Unsequenced frames that were ignored.', () => tally.ignored],
      reorderer_gaps_total: ['Ranges that were given up on.', () => events.gaps],
      reorderer_restarts_total: ['Restarts of a numbering.', () => events.restarts],
      reorderer_reconnects_total: ['Connections to a source or the target that ended.', () => events.reconnects],
      reorderer_buffered: ['Messages that are held or wait for the target.', () => this.buffered],
      reorderer_buffered_bytes: ['What counts against --max-buffer.', () => relay.bufferedBytes],
      reorderer_keys: ['Keys that are remembered.', () => sequencer.keys],
      reorderer_subscribers: ['Readers of /ordered.', () => subscribers.count],
      reorderer_delay_p50_seconds: ['Median delay since the start.', () => tally.delayMs.p50 / 1000],
      reorderer_delay_p99_seconds: ['99th percentile of the delay since the start.', () => tally.delayMs.p99 / 1000],
      reorderer_ready: ['1 while /readyz answers 200.', () => Number(!this.whyNotReady())],
    });
  }

  stats(): object {
    const { tally, events, setAside, sequencer, subscribers, sources, clock, bufferedBytes } = this.relay;
    const { received, forwarded, duplicates, ignored, delayMs } = tally;
    const { gaps, missing, restarts, reconnects } = events;
    return {
      ...{ received, forwarded, buffered: this.buffered, duplicates, setAside: setAside.count, ignored },
      ...{ gaps, missing, restarts, reconnects, delayMs },
      bufferedBytes,
      maxBufferBytes: this.settings.maxBufferBytes,
      paused: clock.stopped,
      keys: sequencer.keys,
      subscribers: subscribers.count,
      sourcesConnected: sources.filter(({ link }) => link.webSocket).length,
    };
  }

  whyNotReady(): string | undefined {
    const { sequencer, sources, target, setAside, cursor } = this.relay;
    if (sequencer.feed.lost.size > 0) {
      return 'The source may have restarted its numbering, and its messages are being set aside. If so, POST /reset.';
    }
    const noSource = sources.every(({ link }) => link.whyAway) ? sources[0]!.link.whyAway : undefined;
    return target?.whyLost ?? setAside.whyFailing ?? cursor?.whyFailing ?? noSource ?? target?.whyAway;
  }

  private get buffered(): number {
    return this.relay.sequencer.feed.heldCount + this.relay.outbox.queued;
  }
}
