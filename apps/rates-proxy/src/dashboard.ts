import type { Dashboard } from '@evenkeel/status-page';

/** It polls no route that counts as a read, so an open page spends no quota. */
export const dashboard: Dashboard = {
  tiles: [
    { label: 'Mode', path: 'mode', format: 'badge' },
    { label: 'Age of the rates', path: 'ageMs', format: 'duration', chart: true },
    { label: 'Calls in 24 hours', path: 'quota.used', format: 'count', of: 'quota.limit' },
    { label: 'Reads', path: 'reads', format: 'rate', chart: true },
    { label: 'Next refresh', path: 'nextRefreshAt', format: 'time' },
    { label: 'Failed calls in a row', path: 'failures', format: 'count', alarming: true },
  ],
  tables: [
    {
      title: 'Recent calls',
      url: '/calls?limit=5',
      rowsPath: 'calls',
      empty: 'The upstream has not been called.',
      columns: [
        { label: 'When', path: 'at', format: 'time' },
        { label: 'Outcome', path: 'outcome', format: 'badge' },
        { label: 'Took', path: 'durationMs', format: 'duration' },
        { label: 'Error', path: 'error' },
      ],
    },
    {
      title: 'Rates',
      url: '/snapshot',
      empty: 'No rate is valid. A lazy cache fetches them at the next read.',
      columns: [
        { label: 'Pair', path: 'pair' },
        { label: 'Price', path: 'price' },
        { label: 'Published', path: 'timestamp', format: 'time' },
        { label: 'Age', path: 'ageMs', format: 'duration' },
      ],
      history: {
        title: 'Price of {pair}',
        url: '/rates/history?pair={pair}',
        timePath: 'timestamp',
        valuePath: 'price',
      },
    },
  ],
};
