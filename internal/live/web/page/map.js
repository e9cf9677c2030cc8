// The map: a tile a node and a cell a GPU, on a canvas, as 40,000 elements would be slow.

const GPU = 0, CPU = 1, POWER = 3;
// Tile sizes before they are stretched to fill a row, largest first. The largest that keeps the map short is used.
const sizes = [[132, 46, 8], [96, 26, 6], [64, 18, 5], [40, 12, 4], [24, 8, 3], [16, 6, 2]].map(([width, height, gap]) => ({width, height, gap}));
const preferredHeight = 420, labelHeight = 18;

export class NodeMap {
  #nodes = [];
  #mode = GPU;
  #tile = sizes[0];
  #columns = 1;
  picked = null;

  constructor(root, onPick) {
    Object.assign(this, {onPick, canvas: root.querySelector("canvas"), cursor: root.querySelector("#cursor")});
    this.canvas.addEventListener("click", event => this.#pick(this.#indexAt(event)));
    this.canvas.addEventListener("mousemove", event => this.canvas.title = this.#nodes[this.#indexAt(event)]?.name ?? "");
    this.canvas.addEventListener("keydown", event => this.#press(event));
    addEventListener("resize", () => this.#draw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#draw());
  }

  show(nodes, mode) {
    this.#nodes = nodes;
    this.#mode = mode;
    this.#draw();
  }

  // select picks a node by name, or with null none.
  select(name) {
    if (name !== this.picked) this.#pick(this.#nodes.findIndex(node => node.name === name));
  }

  #pickedIndex() { return this.#nodes.findIndex(node => node.name === this.picked); }

  #indexAt({offsetX, offsetY}) {
    const {width, height, gap} = this.#tile, column = Math.floor(offsetX / (width + gap));
    return column < this.#columns ? Math.floor(offsetY / (height + gap)) * this.#columns + column : -1;
  }

  #corner(i) {
    const {width, height, gap} = this.#tile;
    return [2 + i % this.#columns * (width + gap), 2 + Math.floor(i / this.#columns) * (height + gap)];
  }

  #press(event) {
    const at = this.#pickedIndex(), last = this.#nodes.length - 1;
    const step = {ArrowLeft: -1, ArrowRight: 1, ArrowUp: -this.#columns, ArrowDown: this.#columns}[event.key];
    const to = step ? (at < 0 ? 0 : this.#nodes[at + step] ? at + step : at) : {Home: 0, End: last, Escape: -1}[event.key];
    if (to === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    this.#pick(to);
    this.cursor.scrollIntoView({block: "nearest"});
  }

  #pick(i) {
    this.picked = this.#nodes[i]?.name ?? null;
    this.#placeCursor();
    this.onPick();
  }

  #placeCursor() {
    const at = this.#pickedIndex(), [x, y] = this.#corner(at);
    this.cursor.hidden = at < 0;
    Object.assign(this.cursor.style, {left: `${x - 2}px`, top: `${y - 2}px`, width: `${this.#tile.width + 4}px`, height: `${this.#tile.height + 4}px`});
  }

  #draw() {
    const width = this.canvas.clientWidth, nodes = this.#nodes;
    const columns = tile => Math.max(1, Math.floor((width - 4 + tile.gap) / (tile.width + tile.gap)));
    const heightWith = tile => Math.ceil(nodes.length / columns(tile)) * (tile.height + tile.gap) + 4;
    const size = sizes.find(tile => heightWith(tile) <= preferredHeight) ?? sizes.at(-1);
    this.#columns = columns(size);
    this.#tile = {...size, width: Math.floor((width - 4 + size.gap) / this.#columns) - size.gap};
    // Browsers leave a canvas blank if a side is much above 16,000 pixels.
    const height = heightWith(this.#tile), scale = Math.min(devicePixelRatio, 16000 / height);
    Object.assign(this.canvas, {width: width * scale, height: height * scale});
    this.canvas.style.height = `${height}px`;

    const pen = this.canvas.getContext("2d"), style = getComputedStyle(this.canvas);
    pen.scale(scale, scale);
    pen.font = `12px ${style.fontFamily}`;
    // Changing colour is what costs, so rectangles are gathered by colour.
    const layers = {free: [], held: [], shared: [], leaving: [], reserved: [], cordoned: [], down: []};
    const most = nodes.reduce((most, node) => Math.max(most, node.watts), 1);
    pen.fillStyle = style.getPropertyValue("--quiet");
    nodes.forEach((node, i) => {
      const [x, y] = this.#corner(i), label = size === sizes[0] ? labelHeight : 0;
      if (label) pen.fillText(shorten(pen, node.name, this.#tile.width), x + 1, y + 13);
      this.#layOut(layers, node, most, x, y + label, this.#tile.width, this.#tile.height - label);
    });
    for (const [colour, rectangles] of Object.entries(layers)) {
      pen.fillStyle = style.getPropertyValue(`--${colour}`);
      for (const rectangle of rectangles) pen.fillRect(...rectangle);
    }
    this.#placeCursor();
  }

  #layOut(layers, node, mostWatts, x, y, width, height) {
    const devices = node.devices ?? [], gpus = devices.length, step = width / gpus;
    if (this.#mode === GPU && gpus > 0 && step >= 1) {
      const gap = step >= 5 ? 1 : 0;
      devices.forEach((percent, gpu) => {
        const left = x + Math.round(gpu * step), cell = x + Math.round((gpu + 1) * step) - left - gap;
        const part = percent < 100 ? Math.ceil(height * percent / 100) : 0;
        layers[percent === 100 ? "held" : percent < 0 ? "leaving" : "free"].push([left, y, cell, height]);
        if (part > 0) layers.shared.push([left, y + height - part, cell, part]);
      });
    } else {
      // Among GPU nodes, one without GPUs shows its CPU as a thinner bar.
      const thin = this.#mode === GPU && gpus === 0, dim = thin ? CPU : this.#mode, inset = thin ? Math.floor(height / 3) : 0;
      const part = dim === POWER ? node.watts / mostWatts : node.used[dim] / node.capacity[dim] || 0;
      layers.free.push([x, y + inset, width, height - 2 * inset]);
      layers.held.push([x, y + inset, width * Math.min(1, part), height - 2 * inset]);
    }
    const stripe = Math.max(2, Math.round(height / 5));
    if (node.down || node.reserved) layers[node.down === "cordoned" ? "cordoned" : node.down ? "down" : "reserved"].push([x, y, width, stripe]);
  }
}

// shorten keeps a name's end, which is where the nodes of one cluster differ.
function shorten(pen, name, width) {
  let text = name;
  for (let keep = Math.min(name.length, 30); keep > 0 && pen.measureText(text).width > width; keep--) text = `…${name.slice(-keep)}`;
  return text;
}
