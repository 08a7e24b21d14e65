// Draws the page of `tenon inspect --html` from the JSON report that page.cc embeds. Names from the
// model are only ever inserted as text nodes, so they cannot inject HTML.
"use strict";

const report = JSON.parse(document.getElementById("data").textContent);
const { nodes, run } = report;
const ROW = 24;
const PALETTE = ["#1f6fb4", "#c2620a", "#2c8540", "#8e4bb3", "#b83a5e", "#0f7f86"];
const providers = [...new Set(nodes.map((node) => node.provider))].filter((name) => name !== "host");

const byId = (id) => document.getElementById(id);
const colourOf = (provider) => PALETTE[providers.indexOf(provider) % PALETTE.length] ?? "#6e7781";
const short = (op) => op.replace(/^tenon\.(lowered\.)?/, "");
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b ?? 0), 0);
const megabytes = (bytes) => `${(bytes / 1e6).toPrecision(3)} MB`;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children.flat());
const svg = (tag, attributes, children = []) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const chip = (text, provider) =>
  html("span", { class: "chip", style: `background: ${colourOf(provider)}` }, text);
const bar = (share, provider) =>
  html("span", { class: "bar", style: `width: ${100 * share}%; background: ${colourOf(provider)}` });

function link(text, index) {
  if (index === null || index === undefined) return text;
  const anchor = html("a", { href: "#" }, text);
  anchor.onclick = (event) => {
    event.preventDefault();
    choose(index, true);
  };
  return anchor;
}

// The graph is drawn like a commit history: each node has a row, and its outgoing edges run down a
// column, called a lane. A lane is reused after the row of the node's last reader. Returns each
// node's lane.
function assignLanes() {
  const lastReader = nodes.map((_, index) => index);
  nodes.forEach((node, index) => {
    for (const { from } of node.inputs) if (from !== null) lastReader[from] = index;
  });
  const busyUntil = [];
  return nodes.map((_, index) => {
    const free = busyUntil.findIndex((end) => end <= index);
    const lane = free < 0 ? busyUntil.length : free;
    busyUntil[lane] = lastReader[index];
    return lane;
  });
}

function drawGraph() {
  const lanes = assignLanes();
  const count = largest(lanes) + 1;
  const pitch = Math.min(12, 240 / count);
  const x = (index) => 14 + lanes[index] * pitch;
  const y = (index) => (index + 0.5) * ROW;
  const width = 20 + count * pitch;
  const edges = nodes.flatMap((node, to) =>
    [...new Set(node.inputs.map((input) => input.from))]
      .filter((from) => from !== null)
      .map((from) => {
        const d = `M${x(from)} ${y(from)}V${y(to) - ROW / 2}Q${x(from)} ${y(to)} ${x(to)} ${y(to)}`;
        return { from, to, path: svg("path", { d }) };
      }));
  const dots = nodes.map((node, index) =>
    svg("circle", { cx: x(index), cy: y(index), r: 4, fill: colourOf(node.provider) }));
  const slowest = largest(run.ms ?? []);
  const rows = nodes.map((node, index) => {
    const ms = run.ms?.[index] ?? null;
    const row = html("div", { class: "node", style: `padding-left: ${width + 16 * node.depth}px` },
      chip(short(node.op), node.provider),
      html("span", { class: "name" }, node.name),
      html("span", { class: "quiet" }, node.outputs[0]?.type ?? ""),
      html("span", { class: "number" }, ms === null ? "" : `${ms.toFixed(3)} ms`),
      html("span", { class: "track" }, bar(ms ? ms / slowest : 0, node.provider)));
    row.onclick = () => choose(index, false);
    return row;
  });
  const shapes = [...edges.map((edge) => edge.path), ...dots];
  fill(byId("graph"), {}, [svg("svg", { width, height: nodes.length * ROW }, shapes), ...rows]);
  return { rows, edges };
}

// Selects a node: highlights its row and its edges, and shows its details.
function choose(index, scrolls) {
  graph.rows.forEach((row, other) => row.classList.toggle("chosen", other === index));
  for (const { from, to, path } of graph.edges) {
    path.classList.toggle("chosen", from === index || to === index);
  }
  if (scrolls) graph.rows[index].scrollIntoView({ block: "center" });
  const node = nodes[index];
  const operand = (role) => ({ name, type, constant, from }) =>
    html("p", {}, html("span", { class: "quiet" }, constant ? "constant " : role),
      link(name, role === "reads " ? from : null), ` ${type}`);
  const bytes = run.bytes?.[index] ?? null;
  const remarks = [
    ...node.note.split("\n"),
    ...Object.entries(node.declined).map(([who, why]) => `declined by ${who}: ${why}`),
    bytes === null ? "" : `${megabytes(bytes)} of working memory`,
  ];
  byId("details").hidden = false;
  byId("details").replaceChildren(html("div", {},
    html("h2", {}, chip(node.provider, node.provider), ` ${node.op} ${node.name}`),
    node.inputs.map(operand("reads ")),
    node.outputs.map(operand("makes ")),
    remarks.filter(Boolean).map((text) => html("p", {}, text))));
}

function drawTime() {
  const total = run.operators.reduce((sum, row) => sum + row.ms, 0);
  const rows = run.operators.map(({ op, provider, nodes: count, ms }) => html("tr", {},
    html("td", {}, chip(short(op), provider), ` \u00d7${count}`),
    html("td", { class: "number" }, `${ms.toFixed(3)} ms`),
    html("td", { style: "width: 35%" }, bar(ms / run.operators[0].ms, provider))));
  const inputs = run.inputs.slice(0, 4).join(", ") + (run.inputs.length > 4 ? " and more" : "");
  byId("time").append(html("p", { class: "quiet" }, `${total.toFixed(3)} ms in all, on ${inputs}`),
    html("table", {}, rows.slice(0, 12)));
  if (rows.length <= 12) return;
  byId("time").append(html("details", {}, html("summary", {}, `${rows.length - 12} more`),
    html("table", {}, rows.slice(12))));
}

function drawMemory() {
  const steps = [...run.bytes.keys()].filter((index) => run.bytes[index] !== null);
  const peak = largest(run.bytes);
  const outline = steps.map((index) => `V${100 - 95 * run.bytes[index] / (peak || 1)}h1`).join("");
  const chart = svg("svg", { viewBox: `0 0 ${steps.length} 100`, preserveAspectRatio: "none" },
    [svg("path", { d: `M0 100${outline}V100z`, fill: PALETTE[0] })]);
  chart.onclick = (event) => {
    const share = event.offsetX / chart.getBoundingClientRect().width;
    if (steps.length > 0) choose(steps.at(Math.min(share * steps.length, steps.length - 1)), true);
  };
  const where = peak > 0 ? run.bytes.indexOf(peak) : null;
  byId("memory").append(chart, html("p", { class: "quiet" },
    link(`At most ${megabytes(peak)}`, where), " on the host, without weights, inputs and outputs"));
}

// Each entry is a pair of a heading and a node's name. Entries with the same heading are drawn as
// one collapsible line.
function drawGroups(id, entries) {
  const indexOf = new Map(nodes.map((node, index) => [node.name, index]));
  const groups = new Map();
  for (const [heading, name] of entries) {
    if (!groups.has(heading)) groups.set(heading, []);
    groups.get(heading).push(name);
  }
  const lines = [...groups].sort((a, b) => b[1].length - a[1].length).map(([heading, names]) =>
    html("details", {}, html("summary", {}, `${heading} \u00d7${names.length}`),
      names.map((name) => html("p", {}, link(name, indexOf.get(name))))));
  fill(byId(id), {}, lines.length > 0 ? lines : [html("p", { class: "quiet" }, "None")]);
}

function enableSearch() {
  let matches = [];
  let next = 0;
  byId("search").oninput = ({ target }) => {
    const wanted = target.value.trim().toLowerCase();
    const fits = ({ op, name }) => wanted !== "" && `${op} ${name}`.toLowerCase().includes(wanted);
    matches = [...nodes.keys()].filter((index) => fits(nodes[index]));
    next = 0;
    graph.rows.forEach((row, index) => row.classList.toggle("found", fits(nodes[index])));
    byId("found").textContent = wanted === "" ? "" : `${matches.length} found`;
  };
  byId("search").onkeydown = ({ key }) => {
    if (key === "Enter" && matches.length > 0) choose(matches[next++ % matches.length], true);
  };
}

document.title = byId("model").textContent = report.model;
for (const provider of [...providers, "host"]) {
  const count = nodes.filter((node) => node.provider === provider).length;
  if (count > 0) byId("legend").append(chip(`${provider}: ${count}`, provider));
}
const graph = drawGraph();
if (run.error === undefined) {
  drawTime();
  drawMemory();
} else {
  byId("time").append(`The model did not run on made-up inputs; give some with -i. ${run.error}`);
}
const fusions = (refused) => report.fusions
  .filter(({ refusal }) => (refusal !== "") === refused)
  .map(({ name, node, refusal }) => [refused ? `${name}: ${refusal}` : name, node]);
drawGroups("made", fusions(false));
drawGroups("refused", fusions(true));
drawGroups("declined", nodes.flatMap(({ op, name, declined }) =>
  Object.entries(declined).map(([who, why]) => [`${short(op)}, by ${who}: ${why}`, name])));
enableSearch();
