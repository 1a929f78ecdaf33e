import type { Dashboard } from '@evenkeel/status-page';

export const dashboard: Dashboard = {
  tiles: [
    { label: 'Processed', path: 'processed', format: 'rate', chart: true },
    { label: 'Pending', path: 'pending', format: 'count', chart: true },
    { label: 'In flight', path: 'inFlight', format: 'count', chart: true },
    { label: 'Retries', path: 'redelivered', format: 'rate', chart: true },
    { label: 'Workers', path: 'workers', format: 'count' },
    { label: 'Dead letters', path: 'dead', format: 'count', alarming: true },
    { label: 'Published', path: 'published.sent', format: 'rate' },
    { label: 'Unheard frames', path: 'published.unheard', format: 'count', alarming: true },
  ],
  tables: [
    {
      title: 'Services and flows',
      url: '/services',
      empty: 'No worker has connected, and no work has come.',
      columns: [
        { label: 'Name', path: 'name' },
        { label: 'Kind', path: 'kind' },
        { label: 'State', path: 'state', format: 'badge' },
        { label: 'Workers', path: 'workers', format: 'count' },
        { label: 'Pending', path: 'pending', format: 'count' },
        { label: 'In flight', path: 'inFlight', format: 'count' },
        { label: 'Dead', path: 'dead', format: 'count' },
      ],
    },
    {
      title: 'Dead letters',
      url: '/dead-letters?limit=20',
      empty: 'Nothing has been given up on.',
      columns: [
        { label: 'Service', path: 'service' },
        { label: 'Id', path: 'id' },
        { label: 'Attempts', path: 'attempts', format: 'count' },
        { label: 'Reason', path: 'reason' },
        { label: 'Died', path: 'deadAt', format: 'time' },
      ],
      rowActions: [
        {
          label: 'Replay',
          method: 'POST',
          url: '/dead-letters/replay?seq={seq}',
          when: { path: 'kind', is: ['service', 'flow', 'topic'] },
        },
        { label: 'Delete', method: 'DELETE', url: '/dead-letters?seq={seq}', confirm: 'Delete this message for good?' },
      ],
      actions: [
        { label: 'Replay all', method: 'POST', url: '/dead-letters/replay', confirm: 'Replay every dead letter?' },
      ],
    },
    {
      title: 'Unheard frames',
      url: '/unheard?limit=20',
      empty: 'Every frame has found a subscriber.',
      columns: [
        { label: 'Topic', path: 'topic' },
        { label: 'Id', path: 'id' },
        { label: 'Reason', path: 'reason' },
        { label: 'Came', path: 'createdAt', format: 'time' },
      ],
      rowActions: [{ label: 'Replay', method: 'POST', url: '/unheard/replay?seq={seq}' }],
      actions: [
        { label: 'Replay all', method: 'POST', url: '/unheard/replay', confirm: 'Publish every unheard frame?' },
      ],
    },
  ],
  forms: [
    {
      title: 'Submit a request',
      label: 'Submit',
      method: 'POST',
      url: '/services/{service}/requests',
      fields: [
        { name: 'service', label: 'Service', initial: 'echo' },
        { name: 'body', label: 'Body', initial: 'Hello' },
      ],
      bodyField: 'body',
    },
  ],
};
