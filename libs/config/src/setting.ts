import { z } from 'zod';
import { describe, yesNo, type ValueType } from './values';

export interface Setting<Value = unknown> {
  kind: 'option' | 'toggle' | 'list' | 'section';
  schema: z.ZodType<Value>;
  help: string;
  placeholder?: string;
  /** The default, as a user would type it. */
  fallback?: string;
  /** What parts a list's values within one text, besides line ends. */
  commas?: boolean;
  group?: string;
}

/** Keys are camelCase and may end in a unit, which is no part of the name: `gapTimeoutMs` is `--gap-timeout`. */
export type Options = Record<string, Setting>;

export type SettingsOf<O extends Options> = { readonly [Key in keyof O]: z.output<O[Key]['schema']> };

export interface Command<O extends Options = Options> {
  name: string;
  summary: string;
  /** Such as `QUEUE_`. */
  envPrefix: string;
  options: O;
  /** Command lines for `--help`, by what they do. */
  examples: Record<string, string>;
  /** Problems between settings that are each valid, as sentences that name the flags. */
  check?(settings: SettingsOf<O>): string[];
}

export function option<Value>(type: ValueType<Value>, help: string): Setting<Value | undefined>;
export function option<Value>(type: ValueType<Value>, help: string, fallback: string): Setting<Value>;
export function option(type: ValueType<unknown>, help: string, fallback?: string): Setting {
  const schema = fallback === undefined ? type.optional() : type.prefault(fallback);
  return { kind: 'option', schema, help, fallback, placeholder: describe(type).placeholder };
}

export function toggle(help: string): Setting<boolean> {
  return { kind: 'toggle', schema: yesNo.prefault('false'), help };
}

/** A flag that may be repeated. With `commas`, one flag or variable may also hold several values. */
export function list<Value>(type: ValueType<Value>, help: string, { commas = false } = {}): Setting<Value[]> {
  return { kind: 'list', schema: z.array(type).default([]), help, commas, placeholder: describe(type).placeholder };
}

/** Nested settings that only the config file can hold. Every scalar in them arrives as text. */
export function section<Value>(schema: z.ZodType<Value>, help: string): Setting<Value | undefined> {
  return { kind: 'section', schema: schema.optional(), help };
}

export function group<O extends Options>(title: string, options: O): O {
  return Object.fromEntries(Object.entries(options).map(([key, it]) => [key, { ...it, group: title }])) as O;
}

export const nameOf = (key: string): string =>
  key.replace(/(Ms|Bytes)$/, '').replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);

export const variableOf = ({ envPrefix }: Pick<Command, 'envPrefix'>, name: string): string =>
  envPrefix + name.toUpperCase().replaceAll('-', '_');
