import uPlot from 'uplot';
import 'uplot/dist/uPlot.min.css';
import { element } from './element';

const themed = (variable: string) => (): string => getComputedStyle(document.body).getPropertyValue(variable);

const axis = (): uPlot.Axis => ({
  stroke: themed('--muted'),
  grid: { stroke: themed('--line'), width: 1 },
  ticks: { show: false },
});

const SPARKLINE: Partial<uPlot.Options> = {
  axes: [{ show: false }, { show: false }],
  cursor: { show: false },
  legend: { show: false },
  padding: [2, 0, 1, 0],
  scales: { y: { range: (_plot, _min, max) => [0, max * 1.15 || 1] } },
};

const LEAST_SPAN_SECONDS = 600;

const FULL: Partial<uPlot.Options> = {
  axes: [axis(), { ...axis(), size: 64 }],
  scales: {
    x: {
      range: ({ data: [times] }) => {
        const last = times[times.length - 1] ?? Date.now() / 1000;
        return [Math.min(times[0] ?? last, last - LEAST_SPAN_SECONDS), last];
      },
    },
  },
};

/** A line over time that follows its box's width and the colour scheme. */
export class Chart {
  readonly node = element('div', { className: 'chart' });

  private readonly plot: uPlot;

  constructor(kind: 'sparkline' | 'full', label: string) {
    const isSparkline = kind === 'sparkline';
    const height = isSparkline ? 44 : 220;
    const line: uPlot.Series = {
      label,
      stroke: themed('--accent'),
      fill: themed('--accent-faint'),
      width: 2,
      points: isSparkline ? { show: false } : {},
      value: (_plot, value: number | null) => value?.toPrecision(6) ?? '–',
    };
    const look = isSparkline ? SPARKLINE : FULL;
    this.plot = new uPlot({ width: 0, height, series: [{}, line], ...look }, [[], []], this.node);
    new ResizeObserver(() => this.plot.setSize({ width: this.node.clientWidth, height })).observe(this.node);
  }

  draw(points: [timeMs: number, value: number][]): void {
    const inOrder = points.toSorted(([a], [b]) => a - b);
    this.plot.setData([inOrder.map(([timeMs]) => timeMs / 1000), inOrder.map(([, value]) => value)]);
  }
}
