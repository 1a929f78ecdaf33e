type Child = Node | string | false | undefined;

/** Strings become text nodes, so users' text can never turn into markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child !== false && child !== undefined));
  return node;
}

/** Leaves unchanged text alone, so that a selection in it survives. */
export function setText(node: HTMLElement, text: string): void {
  if (node.textContent !== text) node.textContent = text;
}

export const card = (title: string, ...children: Child[]): HTMLElement =>
  element('section', { className: 'card', ariaLabel: title }, element('h2', {}, title), ...children);
