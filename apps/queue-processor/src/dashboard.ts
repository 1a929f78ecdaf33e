import type { Dashboard } from '@evenkeel/status-page';

export const dashboard: Dashboard = {
  tiles: [
    { label: 'Accepted', path: 'accepted', format: 'rate', chart: true },
    { label: 'Delivered', path: 'delivered', format: 'rate', chart: true },
    { label: 'Backlog', path: 'backlog', format: 'count', chart: true, of: 'maxBacklog' },
    { label: 'Retries', path: 'retried', format: 'rate', chart: true },
    { label: 'In flight', path: 'inFlight', format: 'count' },
    { label: 'Dead letters', path: 'deadLetters', format: 'count', alarming: true },
    { label: 'Pace', path: 'pace' },
    { label: 'Store', path: 'storeState' },
  ],
  tables: [
    {
      title: 'Queues',
      url: '/queues?limit=50',
      empty: 'Every queue is drained.',
      columns: [
        { label: 'Queue', path: 'name' },
        { label: 'State', path: 'state', format: 'badge' },
        { label: 'Depth', path: 'depth', format: 'count' },
        { label: 'Oldest', path: 'oldestAgeMs', format: 'duration' },
        { label: 'Drains in', path: 'timeToDrainMs', format: 'duration' },
        { label: 'Pace', path: 'pace' },
        { label: 'Last failure', path: 'lastFailure' },
      ],
      rowActions: [
        {
          label: 'Pause',
          method: 'PATCH',
          url: '/queues/{name}',
          json: { paused: true },
          when: { path: 'paused', is: [false] },
        },
        {
          label: 'Resume',
          method: 'PATCH',
          url: '/queues/{name}',
          json: { paused: false },
          when: { path: 'state', is: ['paused', 'retrying'] },
        },
        {
          label: 'Purge',
          method: 'DELETE',
          url: '/queues/{name}/messages',
          confirm: 'Delete every message of this queue?',
        },
      ],
    },
    {
      title: 'Dead letters',
      url: '/dead-letters?limit=20',
      empty: 'No dead letters.',
      columns: [
        { label: 'When', path: 'diedAt', format: 'time' },
        { label: 'Queue', path: 'queue' },
        { label: 'Message', path: 'message' },
        { label: 'Attempts', path: 'attempts', format: 'count' },
        { label: 'Status', path: 'status' },
        { label: 'Reason', path: 'reason' },
      ],
      rowActions: [
        { label: 'Replay', method: 'POST', url: '/dead-letters/replay?id={id}' },
        { label: 'Delete', method: 'DELETE', url: '/dead-letters?id={id}', confirm: 'Delete this dead letter?' },
      ],
      actions: [
        { label: 'Replay all', method: 'POST', url: '/dead-letters/replay', confirm: 'Replay every dead letter?' },
      ],
    },
  ],
  forms: [
    {
      title: 'Send a message',
      label: 'Send',
      method: 'POST',
      url: '/queues/{queue}/messages',
      fields: [
        { name: 'queue', label: 'Queue', initial: 'default' },
        { name: 'message', label: 'Message', initial: 'hello' },
      ],
      bodyField: 'message',
    },
  ],
};
