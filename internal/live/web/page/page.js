import {chart} from "./history.js";
import {NodeMap} from "./map.js";
import {Table, bar, button, count, element, markFocus, matcher, number, redraw, span, watts} from "./parts.js";

const GPU = 0, CPU = 1, MEMORY = 2;
const refreshMs = 3000, settleMs = 150, patienceMs = 10000;
const $ = selector => document.querySelector(selector);
let state, paused = false, queueScale = 1;

async function get(path) {
  const response = await fetch(path, {signal: AbortSignal.timeout(patienceMs)});
  if (!response.ok) throw new Error((await response.text()).trim() || response.statusText);
  return response;
}

// latest returns a way to ask for JSON that drops an answer once a later question has been asked.
function latest() {
  let asked = 0;
  return async (path, use) => {
    const mine = ++asked, answer = path && await get(path).then(response => response.json(), () => null);
    if (mine === asked) use(answer);
  };
}

// podSearch keeps the pods whose name matches a search box, and calls back when they change.
function podSearch(input, onFound) {
  const ask = latest(), search = {found: []};
  let typing;
  search.update = () => ask(input.value.trim() && `ui/pods?q=${encodeURIComponent(input.value)}`, found => {
    search.found = found || [];
    onFound();
  });
  input.addEventListener("input", () => {
    search.found = [];
    clearTimeout(typing);
    typing = setTimeout(search.update, settleMs);
  });
  return search;
}

const nodeSearch = podSearch($("#nodes input"), () => state && showMap());
const waitingSearch = podSearch($("#waiting input"), () => state && showWaiting());

const queues = new Table($("#queues"), {
  size: 12, empty: "No queue is declared or in use.", text: q => q.name, onTurn: shown => showHistory(shown),
  cells(q) {
    const dim = $("#queues select").value, name = element("span", "", q.name);
    const [used, share] = [q.used[dim], q.share[dim]];
    name.style.marginLeft = `${Math.min(q.depth, 8)}em`;
    name.style.display = "block";
    for (const term of q.terms ?? []) name.append(element("div", "quiet", term));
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

const fleet = new Table($("#fleet"), {size: 10, empty: "", text: r => `${r.kind} ${r.name} ${r.text}`, cells: r => [r.kind, r.name, r.text]});

const waiting = new Table($("#waiting"), {
  size: 15, empty: "Nobody waits.", text: g => `${g.gang} ${g.pod} ${g.queue} ${g.reason} ${g.message}`,
  also: g => waitingSearch.found.some(p => p.gang === g.gang && !p.node),
  cells(g) {
    const why = element("span", "", element("b", "", g.reason), " ", g.message);
    const start = g.expectedStart ? `expected to start in ${span(state.at, g.expectedStart)}` : "start unknown";
    if (g.reserved) why.append(element("div", "key reserved", `${count(g.reserved, "node")} reserved, ${start}`));
    return [button(g.pod, g.gang, () => explain(g.pod)), g.queue, String(g.priority), number(g.pods), number(g.gpus), span(g.since, state.at), why];
  },
});

const evictions = new Table($("#evictions"), {
  size: 10, empty: "There are none.", text: e => `${e.namespace}/${e.gang} ${e.pod} ${e.node} ${e.for} ${e.forQueue ?? ""} ${e.why}`,
  cells(e) {
    const name = `${e.namespace}/${e.pods > 1 ? e.gang : e.pod}`, gainer = element("span", "", e.for);
    if (e.forQueue) gainer.append(element("div", "quiet", `queue ${e.forQueue}`));
    const why = element("span", "", element("b", "", state.dryRun ? "Proposed only. " : ""), e.why);
    return [name, number(e.pods), e.node + (e.pods > 1 ? " …" : ""), gainer, why, number(e.lostGPUSeconds / 3600), span(e.at, state.at)];
  },
});

const pods = new Table($("#node-pods"), {
  size: 10, empty: "No pod is on this node.",
  cells: p => [p.pod + (p.state ? ` (${p.state})` : ""), p.queue || "another scheduler's", number(p.requests[GPU]), p.slots.join(", "), number(p.requests[CPU]), number(p.requests[MEMORY])],
});

let settling;
const map = new NodeMap($("#map"), () => {
  // A held arrow key must not ask the scheduler about every node that it passes.
  $("#node-pods").hidden = true;
  showPicked();
  clearTimeout(settling);
  settling = setTimeout(showPods, settleMs);
});

function showConcerns() {
  $("#attention").classList.toggle("some", state.concerns.length > 0);
  const items = state.concerns.map(c => element("li", "", button(`${c.section} ${c.filter}`, c.text, () => {
    const input = $(`#${c.section} input`);
    input.value = c.filter;
    input.dispatchEvent(new Event("input"));
    input.focus();
    $(`#${c.section}`).scrollIntoView();
  })));
  redraw($("#attention ul"), items.length ? items : [element("li", "quiet", "Nothing.")]);
}

function showTotals() {
  const tile = (name, value, note) => element("div", "", element("dt", "", name), element("dd", "", element("b", "", value), element("small", "", note)));
  const use = (name, dim, unit) => tile(name, state.capacity[dim] ? `${Math.round(100 * state.used[dim] / state.capacity[dim])} %` : "–",
    `${number(state.used[dim])} of ${number(state.capacity[dim])}${unit}`);
  const down = state.nodes.filter(node => node.down).length;
  const terminating = state.nodes.reduce((sum, node) => sum + (node.terminating ?? 0), 0);
  $("#totals").replaceChildren(
    use("GPUs held", GPU, ""), use("CPUs held", CPU, ""), use("Memory held", MEMORY, " GiB"),
    tile("Nodes", number(state.nodes.length), (down ? `${number(down)} taking no pods` : "all taking pods") + (terminating ? `; ${count(terminating, "pod")} terminating` : "")),
    tile("Waiting pods", number(Object.values(state.reasons).reduce((a, b) => a + b, 0)), `in ${count(state.gangs, "gang")}`),
    tile("Power", watts(state.watts), state.used[GPU] >= 1 ? `${watts(state.watts / state.used[GPU])} a held GPU` : "modelled"),
  );
}

function showQueues() {
  const dim = $("#queues select").value;
  queueScale = state.queues.reduce((most, q) => Math.max(most, q.used[dim], q.share[dim], Math.min(q.quota[dim], state.capacity[dim])), 0) || 1;
  queues.show(state.queues);
}

const askHistory = latest();

// showHistory charts the queues on the table's present page.
function showHistory(shown) {
  askHistory(`ui/history?${new URLSearchParams(shown.map(q => ["queue", q.name]))}`, history => {
    if (!history) return;
    const dim = $("#queues select").value, charted = shown.filter(q => history.queues[q.name]);
    setText($("#history-span"), charted.length ? `the last ${span(history.start, state.at)}, in ${$("#queues select").selectedOptions[0].text}` : "nothing yet");
    $("#history .charts").replaceChildren(...charted.map(q => chart(q, history.queues[q.name], dim)));
  });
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
  const text = node => [node.name, node.model, ...statesOf(node)].join(" ");
  const found = nodeSearch.found, hosts = new Set(found.map(p => p.node));
  const nodes = state.nodes.filter(node => matches(node, text) || hosts.has(node.name));
  map.show(nodes, Number($("#nodes select").value));
  // The pods below the map are always those of a node on it.
  if (nodes.length === 1 && $("#nodes input").value) map.select(nodes[0].name);
  else if (!nodes.some(node => node.name === map.picked)) map.select(null);
  redraw($("#found"), found.slice(0, 8).map(p => p.node ?
    button(p.pod, `${p.pod} on ${p.node}`, () => map.select(p.node)) : button(p.pod, `${p.pod} waits`, () => explain(p.pod))));
  showPicked(nodes.length);
}

function statesOf(node) {
  return [node.slices && count(node.slices, "slice"), node.down, node.taints && `tainted ${node.taints.join(", ")}`,
    node.terminating && `${count(node.terminating, "pod")} terminating`, node.reserved && `reserved for ${node.reserved}`].filter(Boolean);
}

let nodesShown = 0;
function showPicked(shown = nodesShown) {
  nodesShown = shown;
  const node = state.nodes.find(node => node.name === map.picked);
  const use = (dim, unit) => node.capacity[dim] && `${number(node.used[dim])} of ${number(node.capacity[dim])} ${unit}`;
  setText($("#node-summary"), !node ? `${count(shown, "node")}. Click one, or use the arrow keys, to see its pods.` :
    [node.name, node.model, use(GPU, "GPUs"), use(CPU, "CPUs"), use(MEMORY, "GiB"), watts(node.watts), ...statesOf(node)].filter(Boolean).join(" · "));
}

// setText leaves equal text alone, or a screen reader would say it again.
function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

const askPods = latest();

function showPods() {
  const name = map.picked;
  askPods(name && `ui/nodes/${encodeURIComponent(name)}`, rows => {
    if (name !== map.picked) return;
    $("#node-pods").hidden = !rows;
    // A pod that was searched for comes first.
    const sought = p => nodeSearch.found.some(found => found.pod === p.pod);
    pods.show((rows || []).sort((a, b) => sought(b) - sought(a)));
  });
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

function explain(pod) {
  $("#explained").textContent = pod;
  $("dialog pre").textContent = "Asking the scheduler…";
  $("dialog").onclose = markFocus(document.activeElement.closest("section"));
  $("dialog").showModal();
  showExplanation();
}

async function showExplanation() {
  if (!$("dialog").open) return;
  const pod = $("#explained").textContent;
  const path = `explain/${pod.split("/").map(encodeURIComponent).join("/")}?output=table&all`;
  const answer = await get(path).then(response => response.text(), error => error.message);
  if ($("#explained").textContent === pod) setText($("dialog pre"), answer);
}

const clock = time => new Date(time).toLocaleTimeString();

function notices() {
  return [
    state.oldSince && `This data is old: the API server has not answered since ${clock(state.oldSince)}, ${span(state.oldSince, state.at)} ago.`,
    state.dryRun && "This is a dry run. berth changes nothing, and its placements and evictions are only proposed.",
    state.standby && "This replica stands by and decides nothing, so it has no shares, reasons or evictions to show. Forward the port of the pod that holds the Lease.",
  ].filter(Boolean).join(" ");
}

function show() {
  setText($("#notice"), notices());
  document.body.classList.toggle("old", Boolean(state.oldSince));
  $("#version").textContent = state.version;
  $("#updated").textContent = `as of ${clock(state.oldSince ?? state.at)}`;
  setText($("#evictions-title"), state.dryRun ? "Proposed evictions" : "Recent evictions");
  for (const part of [showConcerns, showTotals, showQueues, showPower, showMap, showWaiting, showPods, showExplanation]) part();
  evictions.show(state.evictions);
  $("#fleet").hidden = !state.fleet.length;
  fleet.show(state.fleet);
  for (const search of [nodeSearch, waitingSearch]) if (search.found.length) search.update();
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
      setText($("#notice"), `berth does not answer (${error.message}). ${state ? `This data is old: it is what berth said at ${clock(state.oldSince ?? state.at)}.` : "Trying again."}`);
      document.body.classList.add("old");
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
