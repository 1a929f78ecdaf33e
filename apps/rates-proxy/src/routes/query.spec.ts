import { readQuery } from './query';

const read = (query, needsAmount = false) => readQuery(query, new Set(['EUR', 'GBP', 'JPY', 'USD']), needsAmount);

test.each(['from=USD&to=JPY', 'to=jpy&from=Usd', 'From=+USD+&TO=JPY%0D%0A', 'from=USD&to=JPY,&_=1712'])(
  '%s is one rate',
  (query) => expect(read(query)).toMatchObject({ pairs: ['USDJPY'], isList: false, maxAgeMs: Infinity }),
);

test.each([
  'pair=USDJPY&pair=EURGBP',
  'pair=USDJPY&pair=EURGBP&pair=usdjpy',
  'pair=USD/JPY,eur-gbp',
  'pair=USD%2FJPY%2C+EUR_GBP',
  'pair[]=USD+JPY&pair[]=EUR:GBP',
  'pairs=USDJPY;EURGBP',
])('%s is a list', (query) => expect(read(query)).toMatchObject({ pairs: ['USDJPY', 'EURGBP'], isList: true }));

test('a list of targets stays a list when they are all the same', () => {
  expect(read('from=USD&to=JPY,jpy')).toMatchObject({ pairs: ['USDJPY'], isList: true });
});

test.each(['maxAge=10m', 'maxage=600s', 'max-age=10+minutes', 'max_age=10M'])('%s is ten minutes', (query) => {
  expect(read(`pair=USDJPY&${query}`).maxAgeMs).toBe(600_000);
});

test.each([
  ['', 'from is missing: give a currency code such as USD; to is missing'],
  ['form=USD&to=JPY', '"form" is no parameter'],
  ['from=USD&from=EUR&to=JPY', 'from is given more than once'],
  ['from=USD&to=JPY&pair=EURGBP', 'not both'],
  ['pair=', 'pair is empty'],
  ['pair=USDJP', '"USDJP" is not two currency codes'],
  ['pair=AAABBB&maxAge=10', /"AAA".*"BBB".*maxAge: expected a duration.*the currencies are EUR GBP JPY USD$/],
  ['pair=%E0%A4%A', 'is not two currency codes'],
  [Array.from({ length: 100 }, (_, index) => `pair=${index}`).join('&'), /and 80 more$/],
])('%s is refused', (query, problem) => expect(() => read(query)).toThrow(problem));

test('a pair with a long run of spaces is refused', () => {
  // A pattern that backtracks would take many minutes over this.
  expect(() => read(`pair=USD${'+'.repeat(1_000_000)}x`)).toThrow('is not two currency codes');
});

test.each(['', '1,234', '12,5', '0x10', 'NaN', '1e999', '$5', '9'.repeat(65)])('%j is no amount', (amount) => {
  expect(() => read(`pair=USDJPY&amount=${amount}`, true)).toThrow(/^amount/);
});
