// The JavaScript package, on the models that wasm.py has written into the working folder.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";

const { InferenceSession, Tensor, env } = await import(process.env.PACKAGE);
env.wasm.numThreads = Number(process.env.THREADS);

const ones = (rows) => new Tensor(new Float32Array(rows * 300).fill(1), [rows, 300]);
const session = await InferenceSession.create("product.onnx", { executionProviders: ["webgpu", "wasm"] });

test("a session describes itself", () => {
  assert.deepEqual(session.outputNames, ["y", "n"]);
  assert.deepEqual(session.inputMetadata, [{ name: "x", isTensor: true, type: "float32", shape: ["batch", 300] }]);
});

test("results outlive later runs and the growth of the memory", async () => {
  const first = await session.run({ x: ones(2) });
  const large = await session.run({ x: ones(40_000) });
  assert.deepEqual([first.y.dims, large.y.dims], [[2, 200], [40_000, 200]]);
  assert.ok([first, large].every(({ y, n }) => y.data.every((e) => e === 300) && n.data.at(-1) === -1));
  assert.equal((await session.run({ x: ones(0) })).y.size, 0);
});

test("fetches choose the outputs", async () => {
  assert.deepEqual(Object.keys(await session.run({ x: ones(1) }, ["n"])), ["n"]);
  assert.deepEqual(Object.keys(await session.run({ x: ones(1) }, { logSeverityLevel: 2 })), ["y", "n"]);
  const n = ones(1);
  assert.equal((await session.run({ x: ones(1) }, { n })).n, n);
  assert.equal(n.data[299], -1);
});

test("each type goes in and comes out", async () => {
  const samples = {
    float16: new Uint16Array([0x3c00]), float64: [0.1], int8: [-5], int64: [-(2n ** 62n)],
    uint64: [2n ** 63n], bool: [true, false], string: ["\ufeffé\0😀", ""],
  };
  for (const [type, data] of Object.entries(samples)) {
    const x = new Tensor(type, data);
    const { y } = await (await InferenceSession.create(readFileSync(`${type}.onnx`))).run({ x });
    assert.deepEqual([y.type, [...y.data]], [type, [...x.data, ...x.data]]);
  }
});

test("options supply external data and sizes", async () => {
  await assert.rejects(InferenceSession.create("external.onnx"), /w\.bin/);
  const options = { externalData: ["w.bin"], freeDimensionOverrides: { batch: 3 } };
  const fixed = await InferenceSession.create("external.onnx", options);
  assert.equal((await fixed.run({ x: ones(3) })).y.data[0], 300);
  await assert.rejects(fixed.run({ x: ones(2) }), /input "x"/);
  await fixed.release();
  await assert.rejects(fixed.run({ x: ones(3) }), /released/);
});

test("an error names its cause, and the session still works", async () => {
  await assert.rejects(InferenceSession.create(new Uint8Array([1, 2, 3])), /not a valid ONNX model/);
  await assert.rejects(InferenceSession.create("product.onnx", { executionProviders: ["webgl"] }), /webgl/);
  await assert.rejects(session.run({}), /"x"/);
  await assert.rejects(session.run({ x: [1] }), /not a Tensor/);
  await assert.rejects(session.run({ x: ones(1) }, ["z"]), /"z"/);
  await assert.rejects(session.run({ x: new Tensor("int32", [1], [1, 1]) }), /int32/);
  assert.throws(() => new Tensor("float32", [1, 2], [3]), /need 3 items/);
  assert.equal((await session.run({ x: ones(1) })).y.data[0], 300);
});
