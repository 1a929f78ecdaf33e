const PAGE_SLOTS = 32;

/**
 * A map by `seq`, for entries that come and go by the thousand. A `Map` leaves its old tables to the full garbage
 * collector, and whatever was ever in them then lives that long too. Here those tables hold only emptied pages.
 */
export class SeqMap<Value extends object> {
  size = 0;

  private readonly pages = new Map<number, { slots: (Value | undefined)[]; used: number }>();

  get(seq: number): Value | undefined {
    const number = Math.floor(seq / PAGE_SLOTS);
    return this.pages.get(number)?.slots[seq - number * PAGE_SLOTS];
  }

  set(seq: number, value: Value): void {
    const number = Math.floor(seq / PAGE_SLOTS);
    const slot = seq - number * PAGE_SLOTS;
    let page = this.pages.get(number);
    if (!page) this.pages.set(number, (page = { slots: new Array<undefined>(PAGE_SLOTS), used: 0 }));
    if (page.slots[slot] === undefined) {
      page.used++;
      this.size++;
    }
    page.slots[slot] = value;
  }

  /** Removes an entry, and returns it. */
  take(seq: number): Value | undefined {
    const number = Math.floor(seq / PAGE_SLOTS);
    const slot = seq - number * PAGE_SLOTS;
    const page = this.pages.get(number);
    const value = page?.slots[slot];
    if (!page || !value) return undefined;
    page.slots[slot] = undefined;
    this.size--;
    if (--page.used === 0) this.pages.delete(number);
    return value;
  }

  values(): Value[] {
    return [...this.pages.values()].flatMap(({ slots }) => slots.filter((value) => value !== undefined));
  }
}
