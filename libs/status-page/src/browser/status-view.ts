import type { Dashboard, Form } from '../dashboard';
import { call, perform, poll } from './api';
import { card, element } from './element';
import { TableView } from './table-view';
import { TileView } from './tile-view';

const TILES_EVERY_MS = 1000;
const TABLES_EVERY_MS = 2000;

function formView(form: Form, afterwards: () => Promise<unknown>): HTMLElement {
  const inputs = form.fields.map(({ name, initial = '' }) => element('input', { name, value: initial }));
  const onsubmit = async (event: SubmitEvent): Promise<void> => {
    event.preventDefault();
    const values = Object.fromEntries(inputs.map(({ name, value }) => [name, value]));
    await perform(form, values, values[form.bodyField]);
    await afterwards();
  };
  const labels = form.fields.map(({ label }, index) => element('label', {}, label, inputs[index]));
  return card(
    form.title,
    element('form', { onsubmit }, ...labels, element('button', { className: 'primary' }, form.label)),
  );
}

export function statusView({ tiles, tables, forms = [] }: Dashboard): HTMLElement[] {
  const tileViews = tiles.map((tile) => new TileView(tile));
  const tableViews = tables.map((table) => new TableView(table));
  const refreshTables = async (): Promise<void> => void (await Promise.all(tableViews.map((view) => view.refresh())));

  void poll(TABLES_EVERY_MS, refreshTables);
  void poll(TILES_EVERY_MS, async () => {
    // The banner says why there are none.
    const stats = await call('/stats').catch(() => undefined);
    for (const view of tileViews) view.show(stats);
  });

  const row = (charted: boolean): HTMLElement => {
    const views = tileViews.filter((_view, index) => Boolean(tiles[index]!.chart) === charted);
    return element('div', { className: charted ? 'tiles charted' : 'tiles' }, ...views.map((view) => view.node));
  };
  return [
    row(true),
    row(false),
    ...forms.map((form) => formView(form, refreshTables)),
    ...tableViews.map((view) => view.node),
  ];
}
