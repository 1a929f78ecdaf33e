const codes = (text: string): string[] => text.trim().split(/\s+/);

export const ONE_FRAME_CURRENCIES: readonly string[] = codes(`
  AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BZD CAD CDF
  CHF CLP CNY COP CRC CUC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GGP GHS GIP GMD GNF GTQ
  GYD HKD HNL HRK HTG HUF IDR ILS IMP INR IQD IRR ISK JEP JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK
  LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB
  PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP SLL SOS SPL SRD STN SVC SYP SZL THB
  TJS TMT TND TOP TRY TTD TVD TWD TZS UAH UGX USD UYU UZS VEF VND VUV WST XAF XCD XDR XOF XPF YER ZAR ZMW ZWD
`);

const UNTRADED = codes('CUC HRK SLL SPL TVD VEF ZWD');
const SUCCESSORS = codes('SLE VES XCG ZWG');

/** One-Frame's list has aged. This is what to ask of a provider of real rates. */
export const CURRENT_CURRENCIES: readonly string[] = [
  ...ONE_FRAME_CURRENCIES.filter((code) => !UNTRADED.includes(code)),
  ...SUCCESSORS,
].sort();

const WHOLE = new Set(codes('BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF'));
const THOUSANDTHS = new Set(codes('BHD IQD JOD KWD LYD OMR TND'));

/** Decimal places by ISO 4217. `Intl` is no source for them: it gives those that are customary to show. */
export function minorUnit(code: string): number {
  if (WHOLE.has(code)) return 0;
  return THOUSANDTHS.has(code) ? 3 : 2;
}
