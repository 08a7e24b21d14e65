// Starts the page of `tenon inspect --html`, and answers clicks, keys and searches. The scripts
// before this one share its scope:
//
//   graph.js      reads the report that page.cc embeds, and finds the edges
//   shapes.js     names dimensions, and finds shape arithmetic
//   layers.js     folds the nodes into groups
//   elements.js   makes the small pieces of HTML
//   rows.js       draws the graph
//   details.js    describes the chosen item
//   summary.js    describes the whole model

// Selects an item, or nothing: highlights its row and its edges, and shows its details.
function choose(item, { toggles = false } = {}) {
  view.chosen = item;
  if (toggles && item.children.length > 0) item.isOpen = !item.isOpen;
  layOut();
  drawDetails(item);
}

function openGroupsAround(item) {
  for (let outer = item.parent; outer; outer = outer.parent) outer.isOpen = true;
}

// Selects an item, after uncovering its row.
function goTo(item) {
  openGroupsAround(item);
  if (item.isShape) byId("shapes").checked = view.showsShapes = true;
  choose(item);
  scrollToRow(item, "middle");
}

// Runs `change`, and keeps the chosen row, or else the first in view, where it is on the screen.
function keepingPlace(change) {
  const pane = byId("graph");
  const top = Math.floor(pane.scrollTop / ROW);
  const inView = view.rows.slice(top, top + pane.clientHeight / ROW);
  let anchor = inView.includes(view.chosen) ? view.chosen : inView.find((item) => !item.isShape);
  const offset = view.rows.indexOf(anchor) * ROW - pane.scrollTop;
  change();
  choose(view.chosen);
  while (anchor && !view.rows.includes(anchor)) anchor = anchor.parent;
  if (anchor) pane.scrollTop = view.rows.indexOf(anchor) * ROW - offset;
  drawRows();
}

function enableSwitches() {
  const count = root.leaves.filter((leaf) => leaf.isShape).length;
  byId("shape-count").textContent = `(${counted(count, "node")})`;
  byId("shapes").disabled = count === 0;
  byId("shapes").onchange = ({ target }) => keepingPlace(() => view.showsShapes = target.checked);
  byId("unfold").onclick = () =>
    keepingPlace(() => items.filter(isLayer).forEach((layer) => layer.isOpen = true));
  byId("fold").onclick = () => keepingPlace(openFirstGroups);
}

// The text that a search looks through.
function wordsOf(item) {
  if (item.isGroup) return item.name;
  const operands = [...item.inputs.filter((value) => value.constant), ...item.outputs];
  const attributes = item.attributes.map(([name, text]) => `${name}=${text}`);
  return [item.op, item.name, ...operands.map((value) => value.name), ...attributes].join("\n");
}

// Typing goes to the first match, and Enter to the next. A search opens only the groups around the
// current match, and folds them again when it moves on.
function enableSearch() {
  const words = items.map((item) => wordsOf(item).toLowerCase());
  let matches = [];
  let current = 0;
  let opened = [];
  const show = () => {
    for (const group of opened) group.isOpen = false;
    opened = [];
    const match = matches[current];
    if (match === undefined) return choose(null);
    for (let outer = match.parent; outer; outer = outer.parent) if (!outer.isOpen) opened.push(outer);
    byId("found").textContent = `${current + 1} of ${matches.length}`;
    goTo(match);
  };
  byId("search").oninput = ({ target }) => {
    const wanted = target.value.trim().toLowerCase();
    const fitting = items.filter((_, index) => wanted !== "" && words[index].includes(wanted));
    // Hidden shape arithmetic counts only if nothing else matches.
    matches = fitting.some(isShown) ? fitting.filter(isShown) : fitting;
    current = 0;
    view.matches = new Set(matches);
    view.matchesInside.clear();
    for (const match of matches) {
      for (let outer = match.parent; outer; outer = outer.parent) {
        view.matchesInside.set(outer, (view.matchesInside.get(outer) ?? 0) + 1);
      }
    }
    byId("found").textContent = wanted === "" ? "" : "none";
    if (wanted !== "") return show();
    opened = [];  // The last match stays in view.
    drawRows();
  };
  byId("search").onkeydown = ({ key, shiftKey }) => {
    if (key !== "Enter" || matches.length === 0) return;
    current = (current + matches.length + (shiftKey ? -1 : 1)) % matches.length;
    show();
  };
}

// The arrow keys move through the rows, and open and close them.
function enableKeys() {
  byId("graph").onkeydown = (event) => {
    const row = view.rows.indexOf(view.chosen);
    const item = view.rows[row];
    const next = {
      ArrowDown: view.rows[row + 1],
      ArrowUp: view.rows[row - 1],
      ArrowRight: item?.isOpen ? view.rows[row + 1] : item,
      ArrowLeft: item?.isOpen ? item : item?.parent,
    }[event.key];
    if (next === undefined || next === root) return;
    event.preventDefault();
    choose(next, { toggles: next === item });
    scrollToRow(next, "nearest");
  };
}

document.title = byId("model").textContent = report.model;
for (const provider of [...providers, "host"]) {
  const count = root.leaves.filter((leaf) => leaf.provider === provider).length;
  if (count > 0) byId("legend").append(chip(`${provider}: ${count}`, provider));
}
drawSummary();
enableSwitches();
enableSearch();
enableKeys();
openFirstGroups();
layOut();
byId("graph").onscroll = window.onresize = drawRows;
