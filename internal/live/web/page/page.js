import {NodeMap} from "./map.js";
import {Table, bar, button, count, element, matcher, number, redraw, span, watts} from "./parts.js";

const GPU = 0, CPU = 1, MEMORY = 2;
const refreshMs = 3000, settleMs = 150;
const $ = selector => document.querySelector(selector);
let state, paused = false, queueScale = 1;

async function get(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error((await response.text()).trim() || response.statusText);
  return response;
}

const queues = new Table($("#queues"), {
  size: 12, empty: "No queue is declared or in use.", text: q => q.name,
  cells(q) {
    const dim = $("#queues select").value, name = element("span", "", q.name);
    const [used, share] = [q.used[dim], q.share[dim]];
    name.style.marginLeft = `${Math.min(q.depth, 8)}em`;
    return [
      name,
      q.problem ?? bar(queueScale, ["share", share], ["over", used], ["held", share < 0 ? used : Math.min(used, share)], ["quota", q.quota[dim]]),
      ...[q.used, q.share, q.quota, q.limit, q.waiting].map(amounts => number(amounts[dim])),
    ];
  },
});

const power = new Table($("#power"), {
  size: 12, empty: "There are no nodes.",
  cells: g => [g.name, bar(state.watts, ["held", g.watts]), number(g.nodes), number(g.idle), watts(g.watts)],
});

const waiting = new Table($("#waiting"), {
  size: 15, empty: "Nobody waits.", text: g => `${g.gang} ${g.pod} ${g.queue} ${g.reason} ${g.message}`,
  cells(g) {
    const why = element("span", "", element("b", "", g.reason), " ", g.message);
    const start = g.expectedStart ? `expected to start in ${span(state.at, g.expectedStart)}` : "start unknown";
    if (g.reserved) why.append(element("div", "key reserved", `${count(g.reserved, "node")} reserved, ${start}`));
    return [button(g.pod, g.gang, () => explain(g.pod)), g.queue, String(g.priority), number(g.pods), number(g.gpus), span(g.since, state.at), why];
  },
});

const evictions = new Table($("#evictions"), {
  size: 10, empty: "None since this replica started.", text: e => `${e.pod} ${e.node} ${e.reason} ${e.for} ${e.to}`,
  cells: e => [e.pod, e.node, e.reason, e.for, e.to, span(e.at, state.at)],
});

const pods = new Table($("#node-pods"), {
  size: 10, empty: "No pod is on this node.",
  cells: p => [p.pod + (p.leaving ? " (leaving)" : ""), p.queue || "another scheduler's", number(p.requests[GPU]), p.slots.join(", "), number(p.requests[CPU]), number(p.requests[MEMORY])],
});

let settling;
const map = new NodeMap($("#map"), () => {
  // A held arrow key must not ask the scheduler about every node that it passes.
  $("#node-pods").hidden = true;
  showPicked();
  clearTimeout(settling);
  settling = setTimeout(showPods, settleMs);
});

function showTotals() {
  const tile = (name, value, note) => element("div", "", element("dt", "", name), element("dd", "", element("b", "", value), element("small", "", note)));
  const use = (name, dim, unit) => tile(name, state.capacity[dim] ? `${Math.round(100 * state.used[dim] / state.capacity[dim])} %` : "–",
    `${number(state.used[dim])} of ${number(state.capacity[dim])}${unit}`);
  const down = state.nodes.filter(node => node.down).length;
  $("#totals").replaceChildren(
    use("GPUs held", GPU, ""), use("CPUs held", CPU, ""), use("Memory held", MEMORY, " GiB"),
    tile("Nodes", number(state.nodes.length), down ? `${number(down)} taking no pods` : "all taking pods"),
    tile("Waiting pods", number(Object.values(state.reasons).reduce((a, b) => a + b, 0)), `in ${count(state.gangs, "gang")}`),
    tile("Power", watts(state.watts), state.used[GPU] >= 1 ? `${watts(state.watts / state.used[GPU])} a held GPU` : "modelled"),
  );
}

function showQueues() {
  const dim = $("#queues select").value;
  queueScale = state.queues.reduce((most, q) => Math.max(most, q.used[dim], q.share[dim], Math.min(q.quota[dim], state.capacity[dim])), 0) || 1;
  queues.show(state.queues);
}

function showPower() {
  const groups = new Map();
  for (const node of state.nodes) {
    const dim = node.capacity[GPU] ? GPU : CPU, name = node.model ?? (dim === GPU ? "Other GPUs" : "No GPU");
    if (!groups.has(name)) groups.set(name, {name, nodes: 0, idle: 0, watts: 0});
    const group = groups.get(name);
    group.nodes++;
    group.idle += node.used[dim] === 0;
    group.watts += node.watts;
  }
  power.show([...groups.values()].sort((a, b) => b.watts - a.watts));
}

function showMap() {
  const matches = matcher($("#nodes input"));
  const text = node => `${node.name} ${node.model ?? ""} ${node.down ?? ""} ${node.reserved ? `reserved ${node.reserved}` : ""}`;
  const nodes = state.nodes.filter(node => matches(node, text));
  map.show(nodes, Number($("#nodes select").value));
  showPicked(nodes.length);
}

let nodesShown = 0;
function showPicked(shown = nodesShown) {
  nodesShown = shown;
  const node = state.nodes.find(node => node.name === map.picked);
  const use = (dim, unit) => node.capacity[dim] && `${number(node.used[dim])} of ${number(node.capacity[dim])} ${unit}`;
  setText($("#node-summary"), !node ? `${count(shown, "node")}. Click one, or use the arrow keys, to see its pods.` :
    [node.name, node.model, use(GPU, "GPUs"), use(CPU, "CPUs"), use(MEMORY, "GiB"), watts(node.watts), node.down,
      node.reserved && `reserved for ${node.reserved}`].filter(Boolean).join(" · "));
}

// setText leaves equal text alone, or a screen reader would say it again.
function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

async function showPods() {
  const name = map.picked;
  const rows = name && await get(`ui/nodes/${encodeURIComponent(name)}`).then(response => response.json(), () => null);
  if (name !== map.picked) return;
  $("#node-pods").hidden = !rows;
  pods.show(rows || []);
}

function showWaiting() {
  const filter = $("#waiting input");
  redraw($("#reasons"), Object.entries(state.reasons).sort((a, b) => b[1] - a[1]).map(([reason, pods]) => {
    const chip = button(reason, `${reason} ${number(pods)}`, () => {
      filter.value = filter.value === reason ? "" : reason;
      filter.dispatchEvent(new Event("input"));
    });
    chip.ariaPressed = filter.value === reason;
    return chip;
  }));
  if (state.gangs > state.waiting.length) $("#reasons").append(element("span", "quiet", `Only the first ${number(state.waiting.length)} gangs are listed.`));
  waiting.show(state.waiting);
}

async function explain(pod) {
  const dialog = $("dialog"), text = dialog.querySelector("pre");
  $("#explained").textContent = pod;
  text.textContent = "Asking the scheduler…";
  dialog.showModal();
  const path = `explain/${pod.split("/").map(encodeURIComponent).join("/")}?output=table`;
  const answer = await get(path).then(response => response.text(), error => error.message);
  if ($("#explained").textContent === pod) text.textContent = answer;
}

function show() {
  setText($("#notice"), state.standby ? "This replica stands by and decides nothing, so it has no shares, reasons or evictions to show. Forward the port of the pod that holds the Lease." : "");
  $("#version").textContent = state.version;
  $("#updated").textContent = `as of ${new Date(state.at).toLocaleTimeString()}`;
  for (const part of [showTotals, showQueues, showPower, showMap, showWaiting, showPods]) part();
  evictions.show(state.evictions);
}

async function refresh() {
  // A redraw would drop the text that the reader is selecting.
  if (!state || !paused && !document.hidden && getSelection().isCollapsed) {
    try {
      const first = !state;
      state = await (await get("ui/state")).json();
      if (first && !state.capacity[GPU] && state.capacity[CPU]) $("#queues select").value = $("#nodes select").value = CPU;
      show();
    } catch (error) {
      setText($("#notice"), `berth does not answer (${error.message}). ${state ? "This is what it last said." : "Trying again."}`);
    }
  }
  setTimeout(refresh, refreshMs);
}

for (const [selector, part] of [["#queues select", showQueues], ["#nodes select", showMap], ["#nodes input", showMap], ["#waiting input", showWaiting]]) {
  $(selector).addEventListener("input", () => state && part());
}
$("#pause").addEventListener("click", () => $("#pause").ariaPressed = paused = !paused);
$("dialog button").addEventListener("click", () => $("dialog").close());
refresh();
