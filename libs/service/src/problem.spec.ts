import { z } from 'zod';
import { parse } from '.';

test('bad input is one 400 that names every problem', () => {
  const schema = z.object({ from: z.string('is needed'), amount: z.number('is no number') });
  expect(() => parse(schema, { amount: 'x' })).toThrow(
    expect.objectContaining({ status: 400, message: 'from: is needed; amount: is no number' }),
  );
});

test('a flood of problems is cut short', () => {
  expect(() => parse(z.array(z.string('bad')), Array(1000).fill(0))).toThrow(/19: bad; and 980 more$/);
});
