import type { Dashboard } from '@evenkeel/status-page';

export const dashboard: Dashboard = {
  tiles: [
    { label: 'Received', path: 'received', format: 'rate', chart: true },
    { label: 'Forwarded', path: 'forwarded', format: 'rate', chart: true },
    { label: 'Buffered', path: 'buffered', format: 'count', chart: true },
    { label: 'Delay, p99', path: 'delayMs.p99', format: 'duration', chart: true },
    { label: 'Delay, median', path: 'delayMs.p50', format: 'duration' },
    { label: 'Buffer', path: 'bufferedBytes', format: 'bytes', of: 'maxBufferBytes' },
    { label: 'Gaps', path: 'gaps', format: 'count', alarming: true },
    { label: 'Set aside', path: 'setAside', format: 'count', alarming: true },
    { label: 'Duplicates', path: 'duplicates', format: 'count' },
    { label: 'Keys', path: 'keys', format: 'count' },
    { label: 'Sources', path: 'sourcesConnected', format: 'count' },
    { label: 'Subscribers', path: 'subscribers', format: 'count' },
  ],
  tables: [
    {
      title: 'Recent gaps, restarts and reconnects',
      url: '/events?order=newest&limit=10',
      empty: 'The stream is unbroken.',
      columns: [
        { label: 'When', path: 'at', format: 'time' },
        { label: 'Event', path: 'type', format: 'badge' },
        { label: 'Key', path: 'key' },
        { label: 'From', path: 'from' },
        { label: 'To', path: 'to' },
        { label: 'Peer', path: 'peer' },
        { label: 'Cause', path: 'cause' },
      ],
    },
    {
      title: 'Set-aside messages',
      url: '/set-aside?order=newest&limit=10',
      empty: 'Nothing has been set aside.',
      columns: [
        { label: 'When', path: 'at', format: 'time' },
        { label: 'Reason', path: 'reason', format: 'badge' },
        { label: 'Message', path: 'message' },
      ],
      actions: [
        {
          label: 'Reset the numbering',
          method: 'POST',
          url: '/reset',
          confirm: 'Release what is held, and take the numbering anew from the messages that follow?',
        },
      ],
    },
  ],
};
