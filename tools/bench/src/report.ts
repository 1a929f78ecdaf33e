import type { Result } from './measure';
import type { Contender, Workload } from './workload';

export const HEADER = '| Workload | Contender | Median | Spread | Ratio | Target | Note |\n' + '| --- '.repeat(7) + '|';

const figure = (value: number): string => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

/** A workload's lines of a Markdown table. With a peer missing there is no ratio, since it might be the best. */
export function report(workload: Workload, results: Map<Contender, Result>): string {
  const { ours, peers = [], better, target, unit } = workload;
  const bestPeer = Math[better === 'higher' ? 'max' : 'min'](...peers.map((peer) => median(results.get(peer)!.values)));

  const judge = (value: number): string[] => {
    const score = peers.length > 0 ? value / bestPeer : value;
    if (Number.isNaN(score)) return ['', ''];
    const ratio = peers.length > 0 ? `${score.toFixed(2)}×` : '';
    if (target === undefined) return [ratio, ''];
    const [sign, met] = better === 'higher' ? ['≥', score >= target] : ['≤', score <= target];
    return [ratio, `${sign} ${target}${ratio ? '×' : ` ${unit}`}: ${met ? 'met' : '**missed**'}`];
  };

  return [...results]
    .map(([contender, { values, note = '' }], index) => {
      const spread = `${figure(Math.min(...values))} to ${figure(Math.max(...values))}`;
      const figures = values.length > 0 ? [`${figure(median(values))} ${unit}`, spread] : ['', ''];
      const verdict = ours.includes(contender) ? judge(median(values)) : ['', ''];
      return `| ${[index === 0 ? workload.name : '', contender.name, ...figures, ...verdict, note].join(' | ')} |`;
    })
    .join('\n');
}
