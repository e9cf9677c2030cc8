// Small charts of queues over time. A value holds until the next, so it is drawn as a step.

import {element, number} from "./parts.js";

const width = 240, height = 56;

function shape(tag, attributes) {
  const e = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) e.setAttribute(name, value);
  return e;
}

// steps returns the outline of the area below some values.
function steps(values, y) {
  const x = i => (i * width / values.length).toFixed(2);
  return `M0 ${height}${values.map((value, i) => `V${y(value)}H${x(i + 1)}`).join("")}V${height}Z`;
}

export function chart(queue, series, dim) {
  const used = series.used.map(amounts => amounts[dim]), wanted = series.waiting.map((amounts, i) => amounts[dim] + used[i]);
  const quota = queue.quota[dim], peak = Math.max(...used), top = Math.max(...wanted, quota) || 1;
  const y = value => (height - value * (height - 2) / top).toFixed(2);
  const note = `peak ${number(peak)} in use, ${number(Math.max(...series.waiting.map(amounts => amounts[dim])))} waiting`;
  const svg = shape("svg", {viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": `${queue.name}: ${note}`});
  svg.append(shape("path", {class: "wanted", d: steps(wanted, y)}), shape("path", {class: "held", d: steps(used, y)}));
  if (quota > 0) svg.append(shape("path", {class: "quota", d: `M0 ${y(quota)}H${width}`}));
  return element("figure", "", element("figcaption", "", element("b", "", queue.name), " ", element("small", "", note)), svg);
}
