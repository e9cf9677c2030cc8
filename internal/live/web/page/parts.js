// The pieces that the page is built from. Text only ever enters it as text nodes.

export function element(tag, className, ...children) {
  const e = document.createElement(tag);
  if (className) e.className = className;
  e.append(...children);
  return e;
}

// button makes one that keeps the focus across redraws, which find it by its key.
export function button(key, label, onClick) {
  const b = element("button", "", label);
  b.dataset.key = key;
  b.addEventListener("click", onClick);
  return b;
}

// markFocus returns a way to give the focus back to the button that has it now, or to one drawn in its place.
export function markFocus(parent) {
  const key = parent?.contains(document.activeElement) && document.activeElement.dataset.key;
  return () => {
    if (key) [...parent.querySelectorAll("button")].find(b => b.dataset.key === key)?.focus({preventScroll: true});
  };
}

export function redraw(parent, children) {
  const restoreFocus = markFocus(parent);
  parent.replaceChildren(...children);
  restoreFocus();
}

const decimals = new Intl.NumberFormat("en", {maximumFractionDigits: 2});
const whole = new Intl.NumberFormat("en", {maximumFractionDigits: 0});

// number writes a dash for -1, which is unlimited or not known.
export const number = n => n < 0 ? "–" : (n < 1000 ? decimals : whole).format(n);
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const watts = w => w < 1e3 ? `${Math.round(w)} W` : w < 1e6 ? `${(w / 1e3).toFixed(1)} kW` : `${(w / 1e6).toFixed(2)} MW`;

export function span(from, to) {
  const seconds = Math.max(0, (Date.parse(to) - Date.parse(from)) / 1000);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "m"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return Math.floor(seconds / size) + unit;
}

// bar draws each [class, amount] from the left, the later over the earlier. A quota is a tick.
export function bar(scale, ...layers) {
  return element("div", "bar", ...layers.filter(([, amount]) => amount > 0).map(([className, amount]) => {
    const layer = element("i", className);
    layer.style[className === "quota" ? "left" : "width"] = `${Math.min(100, 100 * amount / scale)}%`;
    return layer;
  }));
}

// matcher returns a test for texts that have every word of a search box.
export function matcher(input) {
  const words = (input?.value ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  return (item, textOf) => {
    const text = words.length ? textOf(item).toLowerCase() : "";
    return words.every(word => text.includes(word));
  };
}

// Table shows one page of the rows that match its filter or pass `also`, so it costs the same however many there are.
export class Table {
  #items = [];
  #page = 0;

  constructor(root, {size, empty, text, cells, also, onTurn}) {
    Object.assign(this, {root, size, empty, text, cells, also, onTurn, filter: root.querySelector("input")});
    this.filter?.addEventListener("input", () => this.turnTo(0));
  }

  show(items) {
    this.#items = items;
    this.turnTo(this.#page);
  }

  turnTo(page) {
    const matches = matcher(this.filter);
    const items = this.#items.filter(item => matches(item, this.text) || this.also?.(item));
    const last = Math.max(0, Math.ceil(items.length / this.size) - 1);
    this.#page = page = Math.max(0, Math.min(page, last));
    const first = page * this.size, shown = items.slice(first, first + this.size);
    const columns = [...this.root.querySelectorAll("th")].map(th => th.className);
    const cell = (content, i) => element("td", columns[i], typeof content === "string" ? element("span", "", content) : content);
    redraw(this.root.querySelector("tbody"), shown.map(item => element("tr", "", ...this.cells(item).map(cell))));

    this.onTurn?.(shown);

    const step = (label, to) => {
      const b = button(label, label, () => this.turnTo(to));
      b.ariaDisabled = to < 0 || to > last;
      return b;
    };
    const none = this.#items.length ? "Nothing matches the filter." : this.empty;
    redraw(this.root.querySelector(".pager"), last === 0 ? [element("span", "", items.length ? "" : none)] : [
      element("span", "", `${number(first + 1)} to ${number(first + shown.length)} of ${number(items.length)}`),
      step("Previous", page - 1), step("Next", page + 1),
    ]);
  }
}
