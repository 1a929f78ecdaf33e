import { minorUnit } from '@evenkeel/currencies';
import Big from 'big.js';
import type { Rate } from '../cache/snapshot';

/** As JSON. Amounts are strings, so that no client's parser rounds them. */
export function convert(amount: Big, pair: string, { price, timestamp, derived }: Rate): string {
  const [from, to] = [pair.slice(0, 3), pair.slice(3)];
  const places = minorUnit(to);
  const result = amount.times(price);
  const rounded = result.round(places, Big.roundHalfEven).toFixed(places);
  return (
    `{"from":"${from}","to":"${to}","amount":"${amount.toFixed()}","price":${price},` +
    `"result":"${result.toFixed()}","rounded":"${rounded}","timestamp":"${timestamp}"${derived ? ',"derived":true' : ''}}`
  );
}
