import { Registry } from 'prom-client';
import { createRegistry, exposeMetrics } from './metrics';

test.each([
  ['throws', (read) => read],
  ['rejects', (read) => async () => read()],
])('a reading that %s has no sample, and hides no other', async (_how, wrap) => {
  const registry = new Registry();
  let store;
  exposeMetrics(registry, { held: ['Held.', wrap(() => store.held)], sent_total: ['Sent.', () => 0] });
  const samples = async () => (await registry.metrics()).match(/^\w.*/gm);
  expect(await samples()).toEqual(['sent_total 0']);
  store = { held: 7 };
  expect([await samples(), await samples()]).toEqual(Array(2).fill(['held 7', 'sent_total 0']));
  store = undefined;
  expect(await samples()).toEqual(['sent_total 0']);
});

test('of the metrics of the process, only counters end in _total', () => {
  const totals = createRegistry()
    .getMetricsAsArray()
    .filter(({ name }) => name.endsWith('_total'));
  expect(new Set(totals.map(({ type }) => type))).toEqual(new Set(['counter']));
});
