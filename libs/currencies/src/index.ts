export { CURRENT_CURRENCIES, minorUnit, ONE_FRAME_CURRENCIES } from './currencies';
