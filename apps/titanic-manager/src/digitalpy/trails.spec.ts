import { Trails } from './trails';

test('work that was delivered once owes no further result, and only a trailing "received"', () => {
  const trails = new Trails();
  trails.leave('id', 1, 'done');
  expect(trails.takeResult('id', 'done')).toBeUndefined();
  expect([trails.takeReceipt('id'), trails.takeReceipt('id')]).toEqual([true, false]);
});

test('after "received", each delivery may bring a result, and only the first is published', () => {
  const trails = new Trails();
  trails.leave('id', 2, undefined);
  expect(['done', 'other', 'done', 'done'].map((topic) => trails.takeResult('id', topic))).toEqual([
    'first',
    undefined,
    'surplus',
    undefined,
  ]);
});

test("one step's surplus is still known after the next step has ended", () => {
  const trails = new Trails();
  trails.leave('id', 2, 'next');
  trails.leave('id', 1, 'done');
  expect(trails.takeResult('id', 'next')).toBe('surplus');
});

test('answers that never come cost the next step one redelivery, and no more', () => {
  const trails = new Trails();
  trails.leave('id', 5, 'done');
  const verdicts = [1, 1, 2].map((deliveries) => {
    trails.reconsider('id', { seq: 7, deliveries });
    return trails.takeResult('id', 'done', { seq: 7, deliveries });
  });
  expect(verdicts).toEqual(['surplus', 'surplus', undefined]);
});
