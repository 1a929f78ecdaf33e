import type { Action, Field, Table } from '../dashboard';
import { call, perform } from './api';
import { Chart } from './chart';
import { card, element, setText } from './element';
import { fill, formatted, valueAt } from './values';

const MAX_ROWS = 500;
const MAX_CELL_CHARACTERS = 300;

export class TableView {
  readonly node: HTMLElement;

  private readonly body = element('tbody');
  private readonly remark = element('p', { className: 'remark' });
  private readonly historyTitle = element('h3');
  private readonly history: Chart | undefined;
  private rowNodes = new Map<string, HTMLTableRowElement>();
  private chosen: unknown;

  constructor(private readonly table: Table) {
    const { title, columns, rowActions, actions = [], history } = table;
    const headings = columns.map(({ label, format }) => element('th', { className: format ?? 'text' }, label));
    const head = element('thead', {}, element('tr', {}, ...headings, rowActions && element('td')));
    if (history) this.history = new Chart('full', 'Value');
    this.node = card(
      title,
      element('div', { className: 'actions' }, ...actions.map((action) => this.button(action, {}))),
      this.history && element('div', { className: 'history' }, this.historyTitle, this.history.node),
      element('div', { className: 'rows' }, element('table', {}, head, this.body)),
      this.remark,
    );
  }

  async refresh(): Promise<void> {
    const { url, rowsPath, empty } = this.table;
    try {
      const answer = await call(url);
      const rows = ((rowsPath ? valueAt(answer, rowsPath) : answer) ?? []) as unknown[];
      this.chosen ??= rows[0];
      this.show(rows.slice(0, MAX_ROWS));
      this.node.classList.toggle('empty', rows.length === 0);
      setText(
        this.remark,
        rows.length === 0 ? empty : rows.length >= MAX_ROWS ? `The first ${MAX_ROWS} are shown.` : '',
      );
      await this.showHistory();
    } catch (error) {
      setText(this.remark, (error as Error).message);
    }
  }

  /** A row keeps its elements while its buttons mean the same, so a click is neither lost nor sent to another row. */
  private show(rows: unknown[]): void {
    const { columns, rowActions = [], history } = this.table;
    const rowNodes = new Map<string, HTMLTableRowElement>();
    for (const row of rows) {
      const offered = rowActions.filter(({ when }) => !when || when.is.includes(valueAt(row, when.path)));
      const meaning = [
        ...offered.map(({ label, url }) => label + fill(url, row)),
        fill(history?.url ?? '', row),
      ].join();
      const key = rowNodes.has(meaning) ? meaning + rowNodes.size : meaning;
      const node = this.rowNodes.get(key) ?? this.newRow(row, offered);
      columns.forEach((column, index) => showCell(node.cells[index]!.firstElementChild as HTMLElement, column, row));
      if (history) node.classList.toggle('chosen', fill(history.url, row) === fill(history.url, this.chosen));
      rowNodes.set(key, node);
    }
    this.rowNodes = rowNodes;
    const nodes = [...rowNodes.values()];
    const isSame = nodes.length === this.body.rows.length && nodes.every((node, at) => node === this.body.rows[at]);
    if (!isSame) this.body.replaceChildren(...nodes);
  }

  private newRow(row: unknown, offered: Action[]): HTMLTableRowElement {
    const cells = this.table.columns.map(({ format }) =>
      element('td', { className: format ?? 'text' }, element('span')),
    );
    const buttons = element('td', { className: 'buttons' }, ...offered.map((action) => this.button(action, row)));
    const node = element('tr', {}, ...cells, this.table.rowActions && buttons);
    if (this.history) {
      node.tabIndex = 0;
      node.onfocus = () => {
        this.chosen = row;
        void this.refresh();
      };
    }
    return node;
  }

  private button(action: Action, row: unknown): HTMLElement {
    const onclick = (): Promise<void> => perform(action, row).then(() => this.refresh());
    return element('button', { onclick, className: action.method === 'DELETE' ? 'danger' : '' }, action.label);
  }

  private async showHistory(): Promise<void> {
    const { history } = this.table;
    const { chosen } = this;
    if (!history || chosen === undefined) return;
    const rows = (await call(fill(history.url, chosen))) as unknown[];
    if (chosen !== this.chosen) return;
    setText(this.historyTitle, fill(history.title, chosen, String));
    const timeOf = (row: unknown): number => new Date(valueAt(row, history.timePath) as string).getTime();
    this.history?.draw(rows.map((row) => [timeOf(row), Number(valueAt(row, history.valuePath))]));
  }
}

function showCell(node: HTMLElement, { path, format }: Field, row: unknown): void {
  const text = formatted(valueAt(row, path), format);
  setText(node, text.length > MAX_CELL_CHARACTERS ? `${text.slice(0, MAX_CELL_CHARACTERS)}…` : text);
  if (format === 'badge') node.dataset.word = text;
}
