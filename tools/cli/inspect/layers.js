// Folds the nodes into a tree. An item of the tree is a node or a group, and has `children` and a
// `parent`. A group holds consecutive nodes, so the tree keeps the running order.

const MOST_LEVELS = 12;  // Of a scope.
const LONGEST_LIST = 40;  // A longer run of nodes without groups is cut into blocks.
const FIRST_ROWS = 48;  // Groups start open while the page has at most this many rows.

const makeGroup = (name, children) => ({ isGroup: true, name, children });
const lastPart = (name) => name.slice(name.lastIndexOf("/") + 1);
const makeRange = (list) =>
  makeGroup(`${lastPart(list[0].name)} \u2026 ${lastPart(list.at(-1).name)}`, list);

// Splits a list wherever `keyOf` changes.
function runsOf(list, keyOf) {
  const runs = [];
  for (const item of list) {
    if (runs.length === 0 || keyOf(runs.at(-1)[0]) !== keyOf(item)) runs.push([]);
    runs.at(-1).push(item);
  }
  return runs;
}

function commonPrefix(a, b) {
  const end = a.findIndex((part, level) => part !== b[level]);
  return end < 0 ? a : a.slice(0, end);
}

// The node "/model/layers.0/mlp/Mul" has the scope ["model", "layers.0", "mlp"].
function scopeInName(node) {
  const name = node.name.replace(/\/channels_last$/, "");
  return name.includes("/") ? name.split("/").slice(0, -1).filter(Boolean) : null;
}

// A node that reads "layer1.0.conv1.weight" has the scope ["layer1", "layer1.0", "conv1"]. A weight
// that several nodes share says nothing about any of them.
function scopeInWeights(node) {
  const weight = node.inputs.find(({ constant, readers, name }) =>
    constant && readers.length === 1 && /[a-z].*[./]/i.test(name.slice(0, 200)));
  const parts = weight?.name.split(/[./]/).filter(Boolean).slice(0, -1);
  const numbered = (part, i) => i > 0 && /^\d+$/.test(part) ? `${parts[i - 1]}.${part}` : part;
  return parts?.map(numbered) ?? null;
}

// Most exporters scope the names of nodes. PyTorch's newer one scopes only those of weights.
const scopeOf = steps.filter(scopeInName).length * 3 > steps.length ? scopeInName : scopeInWeights;

// Gives each of a graph's steps a scope. A step without one, such as a residual Add, lies in the
// scope that its neighbours share. Between two numbered layers, it ends the first of them.
function assignScopes(list) {
  const own = list.map((step) => scopeOf(step)?.slice(0, MOST_LEVELS));
  const following = [];
  for (let i = list.length - 2; i >= 0; --i) following[i] = own[i + 1] ?? following[i + 1];
  const isNumbered = (part) => /\.\d+$/.test(part);
  let before = [];
  list.forEach((step, i) => {
    const shared = commonPrefix(before, following[i] ?? []);
    if (own[i] === undefined) {
      const layer = following[i]?.some(isNumbered) ? before.findLastIndex(isNumbered) + 1 : 0;
      step.scope = before.slice(0, Math.max(layer, shared.length));
    } else {
      // One stray step does not cut a layer in two.
      const isStray = commonPrefix(shared, own[i]).length < shared.length;
      step.scope = before = isStray ? shared : own[i];
    }
  });
}

// Finds the longest stretch in which a sequence of operators repeats.
function findRepetition(list) {
  let best = { start: 0, period: 1, length: 0 };
  for (let period = 1; period <= Math.min(list.length / 2, 300); ++period) {
    for (let i = period, start = 0; i < list.length; ++i) {
      const length = i + 1 - start;
      if (list[i].op !== list[i - period].op) start = i + 1 - period;
      else if (length >= 2 * period && length > best.length) best = { start, period, length };
    }
  }
  return best;
}

// Cuts nodes that have no scopes into the blocks that repeat, or failing that into equal pieces.
function cutIntoBlocks(list) {
  if (list.length <= LONGEST_LIST) return list;
  const pieces = (from, size, count) =>
    Array.from({ length: count }, (_, i) => list.slice(from + i * size, from + (i + 1) * size));
  const { start, period, length } = findRepetition(list);
  if (period < 4 || length < list.length / 4) {
    const size = Math.max(20, Math.ceil(Math.sqrt(list.length)));
    return pieces(0, size, Math.ceil(list.length / size))
      .map((piece) => piece.length > 1 ? makeRange(piece) : piece[0]);
  }
  const count = Math.floor(length / period);
  return [
    ...cutIntoBlocks(list.slice(0, start)),
    ...pieces(start, period, count).map((piece, i) => makeGroup(`block ${i + 1}`, piece)),
    ...cutIntoBlocks(list.slice(start + count * period)),
  ];
}

// Folds the nodes that lie between a model's layers, such as those that build an attention mask.
function gatherLooseNodes(list, level) {
  const isLoose = (node) => node.scope.length <= level && !isPort(node);
  return runsOf(list, isLoose).flatMap((members) =>
    isLoose(members[0]) && members.length > 8 ? makeRange(members) : members);
}

// Groups nodes by their scopes, from `level` on. Such a group has its scope as its `path`, and
// never has just one child.
function foldScopes(list, level) {
  const items = runsOf(list, (node) => node.scope[level]).flatMap((members) => {
    const name = members[0].scope[level];
    if (name === undefined || members.length === 1) return members;
    const children = foldScopes(members, level + 1);
    const path = members[0].scope.slice(0, level + 1);
    if (children.length > 1) return [{ ...makeGroup(name, children), path }];
    const [only] = children;
    return [only.name.startsWith(name) ? only : { ...only, name: `${name}/${only.name}` }];
  });
  return runsOf(items, (item) => item.isGroup).flatMap((members) => {
    if (members[0].isGroup) return members;
    const isCrowded = items.length > LONGEST_LIST && members.length <= LONGEST_LIST;
    return isCrowded ? gatherLooseNodes(members, level) : cutIntoBlocks(members);
  });
}

// Folds the steps of a branch or a subgraph, leaving out the scope that they all share.
function foldInnerSteps(list) {
  assignScopes(list);
  const path = list.map((step) => step.scope).reduce(commonPrefix);
  return { path, children: foldScopes(list, path.length) };
}

// Returns a node's `children`, and their `path` if they are folded.
function foldInside(node) {
  if (node.op === "tenon.Subgraph" && hasParts(node)) return foldInnerSteps(node.inner);
  if (branchesOf(node).length === 0) return { children: node.inner };
  const branches = runsOf(node.inner, (step) => step.graph).map(foldInnerSteps);
  if (branches.length === 1) return branches[0];
  const nameOf = (i) => node.op === "If" ? ["then", "else"][i] : `branch ${i + 1}`;
  return { children: branches.map((branch, i) => ({ ...makeGroup(nameOf(i)), ...branch })) };
}

// Puts the inputs first and the outputs last. But a decoder has numbered ports for each layer's
// cache, and those go beside the step that first reads or that makes them.
function withPorts(list) {
  const outermost = (step) => step?.outer ? outermost(step.outer) : step;
  const [before, after] = [new Map(), new Map()];
  const place = (ports, beside, neighbourOf) => ports.filter((port) => {
    const step = ports.length > 8 && /\d/.test(port.name) && outermost(neighbourOf(port));
    const stays = !step || isPort(step);
    port.scope = stays ? [] : step.scope;
    if (!stays) beside.set(step, [...beside.get(step) ?? [], port]);
    return stays;
  });
  const first = place(inputNodes, before, ({ outputs: [{ readers }] }) =>
    readers.find((reader) => !reader.isShape) ?? readers[0]);
  const last = place(outputNodes, after, (port) => port.inputs[0].sources[0]);
  const middle = list.flatMap((step) => [...before.get(step) ?? [], step, ...after.get(step) ?? []]);
  return [...cutIntoBlocks(first), ...foldScopes(middle, 0), ...cutIntoBlocks(last)];
}

// Sets each item's parent and level, and sums up what it holds. `leaves` are its innermost nodes.
function adoptChildren(item) {
  for (const child of item.children) {
    child.parent = item;
    child.level = item.level + 1;
    adoptChildren(child);
  }
  const own = item.isGroup || hasParts(item) ? [] : [item];
  item.leaves = [...own, ...item.children.flatMap((child) => child.leaves)];
  item.isShape = item.leaves.every((leaf) => leaf.isShape);
  const timed = item.children.filter((child) => child.ms !== null);
  item.ms ??= timed.length > 0 ? timed.reduce((sum, child) => sum + child.ms, 0) : null;
}

function buildTree() {
  for (const node of nodes) Object.assign(node, foldInside(node));
  const main = steps.filter((step) => step.depth === 0);
  assignScopes(main);
  const tree = { ...makeGroup(report.model, withPorts(main)), path: [], level: -1, isOpen: true };
  adoptChildren(tree);
  return tree;
}

const root = buildTree();
const itemsIn = (item) => item.children.flatMap((child) => [child, ...itemsIn(child)]);
const items = itemsIn(root);

// A chain's row already names its parts, so only a click or a search opens it.
const isLayer = (item) => item.isGroup || item.path !== undefined || branchesOf(item).length > 0;

// Opens the groups that hold much of the model, and then whole levels while there is room.
function openFirstGroups() {
  const layers = items.filter(isLayer);
  const rowsIn = (item) => item.children.filter((child) => !child.isShape)
    .reduce((count, child) => count + 1 + (child.isOpen ? rowsIn(child) : 0), 0);
  for (const item of items) item.isOpen = false;
  for (const layer of layers) layer.isOpen = layer.leaves.length > 0.4 * root.leaves.length;
  for (;;) {
    const next = layers.filter((layer) => !layer.isOpen && layer.parent.isOpen);
    next.forEach((layer) => layer.isOpen = true);
    if (next.length > 0 && rowsIn(root) <= FIRST_ROWS) continue;
    next.forEach((layer) => layer.isOpen = false);
    return;
  }
}
