import { Controller, Get, Header } from '@nestjs/common';
import { ApiOperation, ApiTags } from '@nestjs/swagger';
import { Registry } from 'prom-client';
import { OpenApi } from './open-api';
import { Problem } from './problem';
import { Status } from './status';

@ApiTags('Operations')
@Controller()
export class OperationsController {
  constructor(
    private readonly status: Status,
    private readonly registry: Registry,
    private readonly openApi: OpenApi,
  ) {}

  @Get('healthz')
  @ApiOperation({ summary: 'Answers while the process is alive.', security: [] })
  health(): object {
    return { status: 'alive' };
  }

  @Get('readyz')
  @ApiOperation({ summary: '200 while the service can do its job, or 503 with the reason.', security: [] })
  async readiness(): Promise<object> {
    const reason = await this.status.whyNotReady();
    if (reason !== undefined) throw new Problem(503, reason);
    return { status: 'ready' };
  }

  @Get('stats')
  @ApiOperation({ summary: 'Counters and gauges, as JSON.' })
  stats(): object | Promise<object> {
    return this.status.stats();
  }

  @Get('metrics')
  @ApiOperation({ summary: 'Metrics for Prometheus.' })
  @Header('content-type', Registry.PROMETHEUS_CONTENT_TYPE)
  metrics(): Promise<string> {
    return this.registry.metrics();
  }

  @Get('openapi.json')
  @ApiOperation({ summary: 'These routes, as OpenAPI.' })
  routes(): object {
    return this.openApi.document();
  }
}
