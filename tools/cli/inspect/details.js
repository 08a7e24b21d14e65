// The panel that describes the chosen node or group.

const MOST_LINES = 24;  // Of one list. A Concat or a whole model may have thousands of values.

function section(heading, list, draw) {
  const more = list.length - MOST_LINES;
  return list.length > 0 && [
    html("h3", {}, heading),
    list.slice(0, MOST_LINES).map(draw),
    more > 0 && html("details", {}, html("summary", {}, `${more} more`),
      list.slice(MOST_LINES).map(draw)),
  ];
}

// `neighbours` are the nodes at the other ends of the value's edges.
function drawValue(value, word, neighbours) {
  const links = neighbours.slice(0, 6).map((node) => link(shortOp(node.op), node));
  const more = neighbours.length - links.length;
  const known = contents.get(value)?.map((element) => element ?? "?").join(", ");
  const elements = value.elements ?? (known && value.shape.length > 0 ? `[${known}]` : known);
  return html("div", { class: "value" },
    html("p", { class: "label" }, value.name),
    html("p", {}, typeOf(value), elements && [" = ", elements],
      value.constant && !elements && span("quiet", " constant"),
      links.length > 0 &&
        span("quiet", ` ${word} `, joined(links, ", "), more > 0 && ` and ${more} more`)));
}
const drawInput = (value) => drawValue(value, "from", value.sources);
const drawOutput = (value) => drawValue(value, "to", value.readers);
const drawPair = ([name, text]) => html("p", { class: "pair" }, span("quiet", name), span("", text));

function costsOf(item) {
  const share = root.ms > 0 ? `, ${(100 * item.ms / root.ms).toFixed(1)}% of the run` : "";
  return [
    item.ms !== null && drawPair(["time", milliseconds(item.ms) + share]),
    Number.isFinite(item.bytes) && drawPair(["working memory", byteCount(item.bytes)]),
  ];
}

function describeNode(node) {
  const remarks = [
    ...(node.note ?? "").split("\n").filter(Boolean),
    ...Object.entries(node.declined ?? {}).map(([who, why]) => `declined by ${who}: ${why}`),
  ];
  return [
    html("h2", {}, chip(node.op, node.provider), " ", node.name),
    html("p", { class: "quiet" }, pathTo(node)),
    !isPort(node) && drawPair(["provider", node.provider]),
    costsOf(node),
    section("Attributes", node.attributes, drawPair),
    section("Reads", node.inputs, drawInput),
    section("Makes", node.outputs, drawOutput),
    section("Notes", remarks, (text) => html("p", {}, text)),
  ];
}

function describeGroup(group) {
  const inside = new Set(group.leaves);
  const isOutside = (node) => !inside.has(node) && isShown(node);
  const shown = group.leaves.filter(isShown);
  const read = [...new Set(shown.flatMap((node) => node.inputs))];
  const made = shown.flatMap((node) => node.outputs);
  const weights = read.filter((value) => value.constant && !isSmall(value));
  const weightCount = weights.reduce((sum, value) => sum + elementCount(value), 0);
  const count = stepsIn(group).length;
  const hidden = group.leaves.length - shown.length;
  const operators = tally(stepsIn(group), (step) => shortOp(step.op)).map(([op, list]) =>
    span("tally", link(op, list[0]), ` \u00d7${list.length}`));
  return [
    html("h2", {}, group.name),
    html("p", { class: "quiet" }, pathTo(group)),
    drawPair(["nodes", hidden > 0 ? `${count}, and ${hidden} of shape arithmetic` : `${count}`]),
    weightCount > 0 && drawPair(["weights", counted(weightCount, "element")]),
    costsOf(group),
    operators.length > 0 && [html("h3", {}, "Operators"), html("p", {}, joined(operators, " "))],
    section("Reads", read.filter((value) => value.sources.some(isOutside)), drawInput),
    section("Makes", made.filter((value) => value.readers.some(isOutside)), drawOutput),
  ];
}

// With null, this leaves the whole side of the page to the summary.
function drawDetails(item) {
  const close = { class: "close", "aria-label": "Close", onclick: () => choose(null) };
  byId("details").hidden = item === null;
  byId("details").replaceChildren(html("div", {}, item && [
    html("button", close, "\u00d7"),
    item.isGroup ? describeGroup(item) : describeNode(item),
  ]));
}
