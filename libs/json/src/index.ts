export { Field, isSet, scan, smallIntegerOf, textOf } from './scanner';
