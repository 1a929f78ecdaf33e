export { addressOptions, listeningUrl, portInUse } from './address';
export { loadSettings, version } from './load';
export { readSettings } from './read';
export { group, list, option, section, toggle, type Command, type Options, type SettingsOf } from './setting';
export {
  type ValueType,
  choice,
  duration,
  fileContent,
  header,
  integer,
  orWord,
  size,
  text,
  timeout,
  token,
  url,
  valueType,
  yesNo,
} from './values';
