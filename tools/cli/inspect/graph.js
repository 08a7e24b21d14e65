// Links the report's steps into a graph. Each step becomes a node, and so does each input and output
// of the model. A node is also an item of the tree that layers.js builds.
"use strict";

const report = JSON.parse(document.getElementById("data").textContent);
const { run } = report;

const shortOp = (op) => op.replace(/^tenon\.(lowered\.)?/, "");
const isPort = (node) => node.provider === undefined;

// A value's `sources` are the nodes that compute it, and its `readers` those that use it.
const values = report.values.map((value) => ({ ...value, sources: [], readers: [] }));
const valuesAt = (indices) => indices.map((index) => values[index]);
const graphs = report.graphs.map(({ inputs, outputs }) =>
  ({ inputs: valuesAt(inputs), outputs: valuesAt(outputs) }));

// `inner` has the steps one level deeper. They are the parts of a chain or a subgraph, or else they
// have a `graph`, and belong to the branches of control flow.
const steps = report.nodes.map((node, index) => ({
  ...node,
  inputs: valuesAt(node.inputs),
  outputs: valuesAt(node.outputs),
  graph: graphs[node.graph],
  ms: run.ms?.[index] ?? null,
  bytes: run.bytes?.[index] ?? null,
  inner: [],
}));
const branchesOf = (node) => [...new Set(node.inner.map((step) => step.graph))].filter(Boolean);
const hasParts = (node) => node.inner.length > 0 && node.inner[0].graph === undefined;

function nestSteps() {
  const latest = [];
  for (const step of steps) {
    latest[step.depth] = step;
    step.outer = latest[step.depth - 1];
    step.outer?.inner.push(step);
  }
}

// A model that has no steps has no values either, so its ports stand in for them.
function makePorts(op, ports, known) {
  return ports.map((port, index) => {
    const value = known?.[index] ?? { ...port, sources: [], readers: [] };
    const [inputs, outputs] = op === "input" ? [[], [value]] : [[value], []];
    return { op, name: port.name, port, inputs, outputs, attributes: [], inner: [], ms: null };
  });
}
const inputNodes = makePorts("input", report.inputs, graphs[0]?.inputs);
const outputNodes = makePorts("output", report.outputs, graphs[0]?.outputs);
const nodes = [...inputNodes, ...steps, ...outputNodes];

// Edges join the innermost nodes. So they skip a node that has parts, and the results of control
// flow come from the nodes in its branches.
function linkValues() {
  for (const node of nodes.filter((node) => !hasParts(node))) {
    for (const value of new Set(node.inputs)) value.readers.push(node);
    const made = [...node.outputs, ...branchesOf(node).flatMap((branch) => branch.inputs)];
    for (const value of made) value.sources = [node];
  }
  for (const node of [...steps].reverse()) {
    node.outputs.forEach((value, position) => {
      // A Loop's body has its condition before the results.
      const sources = branchesOf(node).flatMap(({ outputs }) =>
        outputs.at(position - node.outputs.length)?.sources ?? []);
      const inside = sources.filter((source) => source.depth > node.depth);
      if (inside.length > 0) value.sources = inside;
    });
  }
}

nestSteps();
linkValues();
