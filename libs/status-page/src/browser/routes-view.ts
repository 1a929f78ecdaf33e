import { call } from './api';
import { card, element } from './element';
import { textOf } from './values';

interface Schema {
  type?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
}

interface Parameter {
  name: string;
  in: string;
  required?: boolean;
  description?: string;
  schema?: Schema;
}

interface Operation {
  summary?: string;
  tags?: string[];
  parameters?: Parameter[];
  requestBody?: { content: Record<string, { schema: Schema }> };
}

function bodyFields({ properties = {}, required = [], items }: Schema, prefix = ''): Parameter[] {
  if (items) return bodyFields(items, `${prefix.slice(0, -1)}[].`);
  return Object.entries(properties).flatMap(([name, schema]) => [
    { name: prefix + name, in: 'JSON body', required: required.includes(name), schema },
    ...bodyFields(schema, `${prefix}${name}.`),
  ]);
}

function parameterRow({ name, in: place, required, description, schema = {} }: Parameter): HTMLElement {
  const facts = [
    description ?? schema.description,
    schema.enum && `One of ${schema.enum.join(', ')}.`,
    schema.default !== undefined && `Default: ${textOf(schema.default)}.`,
  ];
  const cells = [element('code', {}, name), `${place}${required ? ', required' : ''}`, facts.filter(Boolean).join(' ')];
  return element('tr', {}, ...cells.map((cell) => element('td', {}, cell)));
}

function routeView(method: string, path: string, { summary, parameters = [], requestBody }: Operation): HTMLElement {
  const json = requestBody?.content['application/json'];
  const bytes = requestBody && !json ? [{ name: 'body', in: 'any bytes', description: 'Taken as it is.' }] : [];
  const rows = [...parameters, ...bodyFields(json?.schema ?? {}), ...bytes].map(parameterRow);
  return element(
    'article',
    { className: 'route' },
    element('h3', {}, element('b', { className: method }, method.toUpperCase()), ' ', element('code', {}, path)),
    element('p', {}, summary),
    rows.length > 0 && element('div', { className: 'rows' }, element('table', {}, ...rows)),
  );
}

export async function routesView(): Promise<HTMLElement[]> {
  const { paths } = (await call('/openapi.json')) as { paths: Record<string, Record<string, Operation>> };
  const routes = Object.entries(paths).flatMap(([path, item]) =>
    Object.entries(item).map(([method, operation]) => ({
      isCommon: operation.tags?.includes('Operations'),
      node: routeView(method, path, operation),
    })),
  );
  return [
    card('Routes', ...routes.filter((route) => !route.isCommon).map((route) => route.node)),
    card('Operations', ...routes.filter((route) => route.isCommon).map((route) => route.node)),
  ];
}
