import { integer } from '@evenkeel/config';
import { Problem, SETTINGS } from '@evenkeel/service';
import { Controller, Get, Header, Inject, Options, Query } from '@nestjs/common';
import { ApiOperation, ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { RatesCache } from '../cache/rates-cache';
import { currenciesOf, type Settings } from '../settings';
import { MAX_CALLS_KEPT } from '../store/store';
import { readQuery } from './query';

const historyQuery = z.looseObject({
  pair: z.string('a history is of one pair').optional().describe('Such as USDJPY. In place of from and to.'),
  from: z.string().optional(),
  to: z.string().optional(),
});

const callsQuery = z.object({
  limit: integer(1, MAX_CALLS_KEPT).optional().describe('List only the newest. The counts still cover all.'),
});

/** What the cache holds and has held. Nothing here counts as activity, or wakes it. */
@ApiTags('Records')
@Controller()
export class RecordsController {
  private readonly codes: readonly string[];

  constructor(
    private readonly cache: RatesCache,
    @Inject(SETTINGS) settings: Settings,
  ) {
    this.codes = currenciesOf(settings);
  }

  @Get('rates/currencies')
  @ApiOperation({ summary: 'The codes that are served.' })
  currencies(): readonly string[] {
    return this.codes;
  }

  @Options('rates/currencies')
  @ApiOperation({ summary: 'The same as GET.' })
  currenciesByOptions(): readonly string[] {
    return this.codes;
  }

  @Get('rates/history')
  @ApiOperation({ summary: 'The past rates of one pair, oldest first.' })
  @Header('content-type', 'application/json')
  history(@Query({ schema: historyQuery }) query: Record<string, string>): string {
    if (Object.keys(query).length === 0) throw new Problem(400, 'pair is missing: give one such as USDJPY');
    const { pairs } = readQuery(new URLSearchParams(query).toString(), new Set(this.codes));
    if (pairs.length > 1) throw new Problem(400, 'pair: a history is of one pair');
    const { history, ledger } = this.cache.refresher;
    return `[${history.ratesUntil(ledger.steadyNowMs(), pairs[0]!).join()}]`;
  }

  @Get('snapshot')
  @ApiOperation({
    summary: 'The valid rates as the upstream quoted them, with their ages. It does not wake the cache.',
  })
  @Header('content-type', 'application/json')
  snapshot(): string {
    const rows = this.cache
      .peek()
      .map(({ pair, rate, ageMs }) => `{"pair":"${pair}","ageMs":${ageMs},${rate.json.slice(1)}`);
    return `[${rows.join()}]`;
  }

  @Get('calls')
  @ApiOperation({ summary: 'Upstream calls, newest first, and how many failed in each way.' })
  calls(@Query({ schema: callsQuery }) { limit }: z.output<typeof callsQuery>): object {
    const { history, ledger } = this.cache.refresher;
    const calls = history.callsUntil(ledger.steadyNowMs()).reverse();
    const errors: Record<string, number> = {};
    for (const { failure } of calls) if (failure) errors[failure.kind] = (errors[failure.kind] ?? 0) + 1;
    return {
      total: calls.length,
      errors,
      calls: calls.slice(0, limit).map(({ atMs, durationMs, failure }) => ({
        at: new Date(atMs),
        outcome: failure?.kind ?? 'ok',
        durationMs,
        error: failure?.message,
      })),
    };
  }
}
