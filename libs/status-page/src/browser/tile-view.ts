import type { Tile } from '../dashboard';
import { Chart } from './chart';
import { element, setText } from './element';
import { formatted, valueAt } from './values';

const CHART_POINTS = 120;

export class TileView {
  readonly node: HTMLElement;

  private readonly figure = element('strong', {}, '–');
  private readonly limit = element('small');
  private readonly meter = element('progress', { value: 0 });
  private readonly chart: Chart | undefined;
  private points: [number, number][] = [];
  private lastCount: { count: number; atMs: number } | undefined;

  constructor(private readonly tile: Tile) {
    if (tile.chart) this.chart = new Chart('sparkline', tile.label);
    this.node = element(
      'section',
      { className: `tile ${tile.format ?? 'text'}`, ariaLabel: tile.label },
      element('h2', {}, tile.label),
      element('p', {}, this.figure, this.limit),
      this.chart?.node ?? (tile.of !== undefined && this.meter),
    );
  }

  show(stats: unknown): void {
    const { path, format, of, alarming } = this.tile;
    const given = valueAt(stats, path);
    const value = format === 'rate' ? this.perSecond(Number(given)) : given;
    setText(this.figure, formatted(value, format));
    this.node.classList.toggle('alarming', alarming === true && Boolean(value));
    if (of !== undefined) {
      setText(this.limit, ` of ${formatted(valueAt(stats, of), format)}`);
      this.meter.value = Math.min(1, Number(value) / Number(valueAt(stats, of))) || 0;
    }
    if (this.chart && value !== undefined) {
      this.points = [...this.points.slice(-CHART_POINTS), [Date.now(), Number(value)]];
      this.chart.draw(this.points);
    }
  }

  private perSecond(count: number): number | undefined {
    const last = this.lastCount;
    const atMs = performance.now();
    this.lastCount = { count, atMs };
    // A counter falls when the service restarts.
    return last && count >= last.count ? (1000 * (count - last.count)) / (atMs - last.atMs) : undefined;
  }
}
