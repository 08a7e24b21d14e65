// Draws the graph like a commit history. Each item that is not folded away has a row, and its
// outgoing edges run down a column, called a lane. Only the rows in view are in the document, so
// the page is as quick for a large model as for a small one.

const ROW = 26;  // The height of a row, as in page.css.

const view = {
  showsShapes: false,
  chosen: null,
  matches: new Set(),  // Of the search.
  matchesInside: new Map(),  // How many matches each item holds.
  rows: [],
  edges: [],  // Pairs of rows.
  lanes: [],  // For each row.
  pitch: 0,  // The pixels from one lane to the next.
  margin: 0,  // The pixels for all lanes.
  slowest: 0,  // The time that fills a row's bar.
};

const isShown = (item) => view.showsShapes || !item.isShape;
const rowsUnder = (item) => item.children.filter(isShown)
  .flatMap((child) => child.isOpen ? [child, ...rowsUnder(child)] : [child]);
const stepsIn = (item) => item.leaves.filter((leaf) => !isPort(leaf) && isShown(leaf));

// An open group is only a heading. Control flow reads values of its own, even while it is open.
const isHeading = (item) => item.isOpen && (item.isGroup || hasParts(item));

function findEdges() {
  const rowOf = new Map();
  view.rows.forEach((item, row) => {
    if (isHeading(item)) return;
    for (const leaf of item.isOpen ? [item] : item.leaves) if (isShown(leaf)) rowOf.set(leaf, row);
  });
  const edges = new Map();
  for (const [node, to] of rowOf) {
    for (const source of node.inputs.flatMap((value) => value.sources)) {
      const from = rowOf.get(source) ?? to;
      if (from !== to) edges.set(from * view.rows.length + to, { from, to });
    }
  }
  return [...edges.values()];
}

// A lane is reused after the row of its last reader.
function assignLanes() {
  const lastReader = view.rows.map((_, row) => row);
  for (const { from, to } of view.edges) lastReader[from] = Math.max(lastReader[from], to);
  const busyUntil = [];
  return view.rows.map((_, row) => {
    const free = busyUntil.findIndex((end) => end <= row);
    const lane = free < 0 ? busyUntil.length : free;
    busyUntil[lane] = lastReader[row];
    return lane;
  });
}

// Call this after anything that changes which rows there are.
function layOut() {
  view.rows = rowsUnder(root);
  view.edges = findEdges();
  view.lanes = assignLanes();
  const count = largest(view.lanes) + 1;
  view.pitch = Math.min(11, 200 / count);
  // The margin has room for several lanes, so that rows seldom move sideways when a group opens.
  view.margin = 20 + Math.max(count * view.pitch, 88);
  view.slowest = largest(view.rows.map((item) => item.isOpen ? 0 : item.ms));
  byId("rows").style.height = `${view.rows.length * ROW}px`;
  drawRows();
}

// A node's name, without the scope that the groups around it already show. If it is a weight that
// has the scope, the rest of that comes first.
function shortName(node) {
  if (isPort(node)) return node.name;
  let group = node.parent;
  while (group.path === undefined) group = group.parent;
  const unshown = (scope) => scope.slice(commonPrefix(group.path, scope).length);
  if (scopeOf === scopeInName) {
    const parts = node.name.split("/").filter(Boolean);
    return [...unshown(parts.slice(0, -1)), parts.at(-1)].join("/");
  }
  const rest = unshown(scopeOf(node) ?? []);
  return rest.length > 0 ? [rest.join("/"), " ", span("quiet", node.name)] : node.name;
}

// Exporters write many attributes that change nothing. Only the details list those.
const BLAND = new RegExp(`^(${[
  'auto_pad="NOTSET"', "(channels_last|group|stash_type)=1",
  "(allowzero|ceil_mode|storage_order|transA|transB)=0",
  "(dilations|strides)=\\[[1, ]+\\]", "pads=\\[[0, ]+\\]",
].join("|")})$`);

// What follows the name: a group's operators, a chain's parts, or a node's attributes.
function remarkOf(item) {
  if (isLayer(item)) {
    const inside = stepsIn(item);
    const computing = inside.filter((step) => step.provider !== "host");
    const commonest = tally(computing, (step) => shortOp(step.op)).slice(0, 6)
      .map(([op, list]) => list.length > 1 ? `${op} \u00d7${list.length}` : op).join(", ");
    return [
      inside.length > 0 && counted(inside.length, "node"),
      !item.isOpen && commonest && ` \u00b7 ${commonest}`,
    ];
  }
  if (hasParts(item)) return item.inner.map((part) => shortOp(part.op)).join(", ");
  return item.attributes.filter((pair) => !BLAND.test(pair.join("=")))
    .map(([name, text]) => [`${name}=`, span("setting", text), " "]);
}

// The provider that takes most of an item's time, or else most of its nodes.
function providerOf(item) {
  if (!item.isGroup) return item.provider;
  const weight = ([, list]) => list.reduce((sum, leaf) => sum + (leaf.ms ?? 0), 0);
  return tally(item.leaves, (leaf) => leaf.provider).sort((a, b) => weight(b) - weight(a))[0][0];
}

function drawRow(item, row) {
  const folds = item.children.length > 0;
  const last = item.isGroup ? stepsIn(item).at(-1) : item;
  const result = !isHeading(item) && last && (last.outputs[0] ?? (isPort(last) && last.inputs[0]));
  const matches = item.isOpen ? 0 : view.matchesInside.get(item);
  const styles = [
    item.isGroup ? "row group" : "row node",
    item.isShape && "shape",
    view.matches.has(item) && "found",
    item === view.chosen && "chosen",
  ];
  const attributes = {
    class: styles.filter(Boolean).join(" "),
    style: `top: ${row * ROW}px; padding-left: ${view.margin}px`,
    role: "treeitem",
    "aria-level": item.level + 1,
    ...folds && { "aria-expanded": item.isOpen },
    onclick: () => choose(item, { toggles: true }),
  };
  return html("div", attributes,
    html("span", { class: "indent", style: `width: ${16 * item.level}px` }),
    span("caret"),
    !item.isGroup && chip(shortOp(item.op), item.provider),
    html("span", { class: "name", title: item.name }, item.isGroup ? item.name : shortName(item)),
    matches > 0 && span("matches", `${matches} found`),
    span("remark", remarkOf(item)),
    result && typeOf(result),
    run.ms && span("number", milliseconds(item.ms)),
    run.ms && span("track", !item.isOpen && item.ms > 0 &&
      bar(item.ms / view.slowest, providerOf(item))));
}

function drawLanes(first, end) {
  const x = (row) => 16 + view.lanes[row] * view.pitch;
  const y = (row) => (row - first + 0.5) * ROW;
  const isLit = ({ from, to }) => view.rows[from] === view.chosen || view.rows[to] === view.chosen;
  const curve = ({ from, to }) =>
    `M${x(from)} ${y(from)}V${y(to) - ROW * 0.6}Q${x(from)} ${y(to)} ${x(to)} ${y(to)}`;
  const paths = view.edges.filter(({ from, to }) => from < end && to >= first)
    .sort((a, b) => isLit(a) - isLit(b))
    .map((edge) => svg("path", { d: curve(edge), class: isLit(edge) ? "chosen" : "" }));
  const dots = view.rows.slice(first, end).map((item, offset) => {
    const provider = providerOf(item);
    const size = item.isGroup ? 10 : 8;
    return !isHeading(item) && svg("rect", {
      x: x(first + offset) - size / 2, y: y(first + offset) - size / 2, width: size, height: size,
      rx: item.isGroup ? 2 : 4, stroke: colourOf(provider),
      fill: provider === undefined ? "white" : colourOf(provider),
    });
  });
  const style = `top: ${first * ROW}px; width: ${view.margin}px; height: ${(end - first) * ROW}px`;
  return svg("svg", { style }, paths, dots);
}

// Names the groups around an item, as links.
function pathTo(item) {
  const links = [];
  for (let outer = item?.parent; outer && outer !== root; outer = outer.parent) {
    links.unshift(link(outer.isGroup ? outer.name : shortOp(outer.op), outer));
  }
  return joined(links, " \u203a ");
}

function drawRows() {
  const { scrollTop, clientHeight } = byId("graph");
  const top = Math.floor(scrollTop / ROW);
  const first = Math.max(top - 10, 0);
  const end = Math.min(top + Math.ceil(clientHeight / ROW) + 10, view.rows.length);
  const rows = view.rows.slice(first, end).map((item, offset) => drawRow(item, first + offset));
  byId("rows").replaceChildren(...rows, drawLanes(first, end));
  byId("place").replaceChildren(span("quiet", pathTo(view.rows[top])));
}

// Scrolls to an item's row, unless it is in view.
function scrollToRow(item, place) {
  const pane = byId("graph");
  const top = view.rows.indexOf(item) * ROW;
  const above = top < pane.scrollTop;
  if (!above && top + ROW <= pane.scrollTop + pane.clientHeight) return;
  const share = place === "middle" ? 0.4 : above ? 0 : 1;
  pane.scrollTop = top - share * (pane.clientHeight - ROW);
  drawRows();
}
