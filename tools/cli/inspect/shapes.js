// Names the free dimensions of all values, and finds the nodes that only compute shapes.
//
// The compiler gives two sizes one symbol only if it can prove them equal for any input. The page
// may assume more: that the model's equal names mean equal sizes, and that no free size is 0 or
// relies on being 1. So where the compiler makes a new symbol, a rule below may still find its name:
//
//   y = Add(a, b)    a: [batch, 8]    b: [?, 8]    y: [batch, 8]

const elementCount = ({ shape }) =>
  shape?.every(Number.isInteger) ? shape.reduce((a, b) => a * b, 1) : Infinity;
const isSmall = (value) => elementCount(value) <= 16;

const symbolNames = new Map();
const isOpenSize = (size) => size === null || (typeof size === "number" && size < 0);
const isName = (size) => typeof size === "string";
const dimsOf = (value) =>
  value.shape?.map((size) => isOpenSize(size) ? symbolNames.get(size) ?? null : size);

// The elements of the small integer values, as sizes, names or null.
const contents = new Map();
function contentsOf(value) {
  const isReadable = value?.elements && /^(u?int|bool)/.test(value.type);
  return isReadable ? [JSON.parse(value.elements)].flat() : contents.get(value);
}

// Reads an attribute that is an integer or a short list of them.
function integersOf(step, wanted) {
  const text = step.attributes.find(([name]) => name === wanted)?.[1] ?? "";
  return /^(-?\d+|\[-?\d+(, -?\d+)*\])$/.test(text) ? JSON.parse(text) : undefined;
}

// The length of a name is limited, since a chain of sums could double it at every node.
function sumOf(sizes) {
  if (sizes.every(Number.isInteger)) return sizes.reduce((a, b) => a + b, 0);
  const text = sizes.filter((size) => size !== 0).join(" + ");
  return sizes.some(isOpenSize) || text.length > 100 ? null : text;
}

const permuted = (dims, order) => dims && order?.map ? order.map((axis) => dims[axis]) : dims;
const atEach = (lists, combine) => lists.every(Boolean) &&
  Array.from({ length: Math.max(...lists.map((list) => list.length)) },
    (_, i) => combine(...lists.map((list) => list[list.length === 1 ? 0 : i] ?? null)));

function broadcast(...shapes) {
  if (!shapes.every(Boolean)) return undefined;
  const rank = Math.max(...shapes.map((shape) => shape.length));
  return Array.from({ length: rank }, (_, axis) => {
    const sizes = shapes.map((shape) => shape.at(axis - rank)).filter((size) => size !== undefined);
    return sizes.find((size) => size !== null && size !== 1) ?? (sizes.includes(null) ? null : 1);
  });
}

// The size that a Reshape's -1 stands for, if that is a number or one name.
function remainingSize(input, others) {
  if ([...input, ...others].includes(null)) return null;
  const names = input.filter(isName);
  for (const name of others.filter(isName)) {
    if (!names.includes(name)) return null;
    names.splice(names.indexOf(name), 1);
  }
  const product = (sizes) => sizes.filter(Number.isInteger).reduce((a, b) => a * b, 1);
  const ratio = product(input) / product(others);
  if (names.length === 0) return Number.isInteger(ratio) ? ratio : null;
  return names.length === 1 && ratio === 1 ? names[0] : null;
}

// Each rule gets a step and the contents of its inputs, and returns those of its output.
const keepContents = (_, [data]) => data;
const CONTENT_RULES = {
  Shape: (step) => dimsOf(step.inputs[0])?.slice(integersOf(step, "start"), integersOf(step, "end")),
  Gather: (_, [data, indices]) =>
    data && indices?.map((index) => Number.isInteger(index) ? data.at(index) ?? null : null),
  Slice: (_, [data, starts, ends, ...rest]) => rest.length < 2 &&
    [starts?.[0], ends?.[0]].every(Number.isInteger) && data?.slice(starts[0], ends[0]),
  Concat: (_, lists) => lists.every(Boolean) && lists.flat(),
  Add: (_, lists) => atEach(lists, (a, b) => sumOf([a, b])),
  // PyTorch writes the target of an Expand as Where(Equal(target, -1), 1, target).
  Equal: (_, lists) => atEach(lists, (a, b) => a !== null && b === -1 ? Number(a === -1) : null),
  Where: (_, lists) => atEach(lists, (test, a, b) => test === 1 ? a : test === 0 ? b : null),
  Cast: (step, [data]) => /^int(32|64)$/.test(step.outputs[0].type) && data,
  Reshape: keepContents,
  Squeeze: keepContents,
  Unsqueeze: keepContents,
};

// Each rule gets a step and the shapes of its inputs, and returns the shape of its first output.
const broadcastAll = (_, shapes) => broadcast(...shapes);
const SHAPE_RULES = {
  ...Object.fromEntries(
    `Add And Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mod Mul Or Pow PRelu Sub
     Sum Where Xor`.split(/\s+/).map((op) => [op, broadcastAll])),
  Concat: (step, shapes) => shapes.every(Boolean) && shapes[0].map((_, axis, { length }) => {
    const sizes = shapes.map((shape) => shape[axis]);
    const isJoined = axis === (integersOf(step, "axis") + length) % length;
    return isJoined ? sumOf(sizes) : sizes.find((size) => size !== null);
  }),
  ConstantOfShape: (step) => contentsOf(step.inputs[0]),
  Expand: (step, [input]) => broadcast(input, contentsOf(step.inputs[1])),
  Range: (step) => {
    const [start, limit, delta] = step.inputs.map((input) => contentsOf(input)?.[0]);
    const prefix = start === 0 ? "" : `${start} + `;
    return delta === 1 && isName(limit) && limit.startsWith(prefix) && [limit.slice(prefix.length)];
  },
  Reshape: (step, [input]) => {
    const copies = integersOf(step, "allowzero") !== 1;
    const target = contentsOf(step.inputs[1])
      ?.map((size, axis) => size === 0 && copies ? input?.[axis] ?? null : size);
    const others = target?.filter((size) => size !== -1);
    return target?.map((size) => size === -1 ? input && remainingSize(input, others) : size);
  },
  // The operands after the first two are a bias and a sum that the optimizer has fused.
  MatMul: (_, [a, b, ...added]) => a?.length >= 2 && b?.length >= 2 &&
    broadcast([...a.slice(0, -1), null], [...b.slice(0, -2), 1, null], ...added),
  Rotate: (step, [x, ...angles]) => broadcast(permuted(x, integersOf(step, "perm")), ...angles),
  FusedAttention: (step, [q]) => q?.length === 4 && permuted(
    permuted(q, integersOf(step, "q_perm")).map((size, axis) => axis % 2 === 0 ? size : null),
    integersOf(step, "y_perm")),
};

// Gives a value's open dimensions the sizes or names of `shape`, where that has any.
function learnShape(value, shape) {
  if (!shape || shape.length !== value.shape?.length) return;
  value.shape.forEach((size, axis) => {
    const learnt = shape[axis] ?? null;
    if (!isOpenSize(size) || isOpenSize(learnt) || symbolNames.has(size)) return;
    if (size === null) value.shape[axis] = learnt;
    else symbolNames.set(size, learnt);
  });
}

// The names that a model declares for an output are used only where no rule finds any.
function nameDimensions() {
  const declared = new Map(outputNodes.map(({ inputs, port }) => [inputs[0], port.shape]));
  for (const { outputs, port } of inputNodes) learnShape(outputs[0], port.shape);
  for (const step of steps.filter((step) => !hasParts(step) && step.outputs.length > 0)) {
    const ruleIn = (rules) => Object.hasOwn(rules, shortOp(step.op)) ? rules[shortOp(step.op)] : null;
    const [result] = step.outputs;
    learnShape(result, ruleIn(SHAPE_RULES)?.(step, step.inputs.map(dimsOf)));
    for (const output of step.outputs) learnShape(output, declared.get(output));
    const isVector = result.shape?.length <= 1 && step.inputs.every((input) =>
      step.op === "Shape" || input.shape?.length <= 1);
    const elements = isVector && ruleIn(CONTENT_RULES)?.(step, step.inputs.map(contentsOf));
    if (elements && elements.length <= 16) contents.set(result, elements);
  }
  for (const value of values) value.shape = dimsOf(value) ?? null;
}

// Shape arithmetic starts at a Shape or a Size, and goes on while a node computes a few numbers from
// nothing but sizes and small constants. A Range over a size makes data, and so ends it.
function markShapeArithmetic() {
  const sizes = new Set();
  const growing = ["ConstantOfShape", "Expand", "Range", "Tile"];
  for (const step of steps) {
    const { op, inputs, outputs } = step;
    const isSize = (value) =>
      isSmall(value) || (/^(int|bool)/.test(value.type) && !growing.includes(op));
    const follows = inputs.some((value) => sizes.has(value)) &&
      inputs.every((value) => sizes.has(value) || (value.constant && isSmall(value))) &&
      outputs.every(isSize) && branchesOf(step).length === 0;
    step.isShape = op === "Shape" || op === "Size" || follows;
    if (step.isShape) outputs.forEach((value) => sizes.add(value));
  }
}

nameDimensions();
markShapeArithmetic();
