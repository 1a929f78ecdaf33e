/** A binary heap. It orders by a predicate, not by subtraction, so that bigints compare as cheaply as numbers. */
export class MinHeap<Item> {
  private readonly items: Item[] = [];

  constructor(private readonly precedes: (a: Item, b: Item) => boolean) {}

  get size(): number {
    return this.items.length;
  }

  peek(): Item | undefined {
    return this.items[0];
  }

  push(item: Item): void {
    const { items } = this;
    let index = items.length;
    while (index > 0) {
      const parent = (index - 1) >> 1;
      if (!this.precedes(item, items[parent]!)) break;
      items[index] = items[parent]!;
      index = parent;
    }
    items[index] = item;
  }

  pop(): Item | undefined {
    const { items } = this;
    const least = items[0];
    const last = items.pop()!;
    if (items.length === 0) return least;

    let index = 0;
    for (let child = 1; child < items.length; child = 2 * index + 1) {
      if (child + 1 < items.length && this.precedes(items[child + 1]!, items[child]!)) child++;
      if (!this.precedes(items[child]!, last)) break;
      items[index] = items[child]!;
      index = child;
    }
    items[index] = last;
    return least;
  }

  /** A few items, among which are the `count` least. */
  top(count: number): Item[] {
    return this.items.slice(0, 2 ** count - 1);
  }

  /** In no particular order. */
  values(): readonly Item[] {
    return this.items;
  }
}
