// Runs ONNX models in WebAssembly. Sessions and tensors are used as onnxruntime-web's are, and
// tenon.d.ts describes them.

import * as c from "./heap.js";
import { Tensor, TYPES, checkSize, typeWithNumber } from "./tensor.js";

export { Tensor };
export const env = { wasm: {} };

const KIND_TENSOR = 0;
const NO_OPTIMIZE = 1;
const isNode = globalThis.process?.versions?.node !== undefined;

// A page may share memory with workers only if it is isolated from other origins.
function threadCount() {
  if (!isNode && !globalThis.crossOriginIsolated) return 1;
  const half = Math.ceil((globalThis.navigator?.hardwareConcurrency ?? 1) / 2);
  const count = env.wasm.numThreads || Math.min(half, 4);
  if (!Number.isInteger(count) || count < 1) throw new RangeError(`numThreads cannot be ${count}`);
  return count;
}

let loading;

async function loadModule() {
  const threads = threadCount();
  const { default: start } =
    await (threads > 1 ? import("./tenon-wasm-threads.mjs") : import("./tenon-wasm.mjs"));
  const folder = env.wasm.wasmPaths;
  const module = await start({ workers: threads - 1, ...folder && { locateFile: (name) => folder + name } });
  env.wasm.numThreads = threads;
  return { module, threads };
}

// The source is bytes, a Blob, a URL, or under Node.js a path.
async function bytesOf(source) {
  if (ArrayBuffer.isView(source)) return source;
  if (source instanceof Blob) return new Uint8Array(await source.arrayBuffer());
  if (source?.byteLength !== undefined) return new Uint8Array(source);
  if (typeof source !== "string" && !(source instanceof URL)) {
    throw new TypeError("a model or its data must be a URL, an ArrayBuffer or a Uint8Array");
  }
  if (isNode && !/^(https?|data|blob):/.test(source)) {
    return globalThis.process.getBuiltinModule("node:fs/promises").readFile(source);
  }
  const response = await fetch(source);
  if (!response.ok) throw new Error(`${source}: the server answered ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

async function fileOf(entry) {
  const { path, data } = typeof entry === "string" ? { path: entry, data: entry } : entry;
  return { path, bytes: await bytesOf(data) };
}

function writeOptions(heap, options, files, threads) {
  const dimensions = Object.entries(options.freeDimensionOverrides ?? {})
    .map(([name, size]) => ({ name: heap.writeText(name), size }));
  return heap.write(c.TenonSessionOptions, [{
    size: c.TenonSessionOptions.size,
    flags: options.graphOptimizationLevel === "disabled" ? NO_OPTIMIZE : 0,
    threads,
    dimensions: heap.write(c.TenonDimension, dimensions),
    dimensionCount: dimensions.length,
    files: heap.write(c.TenonFile, files.map(({ path, bytes }) =>
      ({ name: heap.writeText(path), bytes: heap.writeBytes(bytes), length: bytes.byteLength }))),
    fileCount: files.length,
  }]);
}

// `portAt` returns the address of a TenonPort, or 0 after the last.
function readPorts(heap, portAt) {
  const ports = [];
  for (let index = 0; portAt(index) !== 0; ++index) {
    const { name, type, rank, dims, dimNames, hasDefault, kind } = heap.read(c.TenonPort, portAt(index));
    if (hasDefault) continue;
    const names = heap.readEach(c.Word, dimNames, rank).map(({ value }) => heap.readText(value));
    const shape = heap.readEach(c.Int64, dims, rank).map(({ value }, axis) => value < 0 && names[axis] || value);
    const isTensor = kind === KIND_TENSOR;
    ports.push({ name: heap.readText(name), isTensor, ...isTensor && { type: typeWithNumber(type), shape } });
  }
  return ports;
}

// Returns a TenonValue with a copy of the tensor.
function writeTensor(heap, name, tensor) {
  if (!Object.hasOwn(TYPES, tensor?.type)) throw new TypeError(`the input "${name}" is not a Tensor`);
  // The tensor may be another library's, or its fields may have been changed.
  const { type, data, dims } = new Tensor(tensor.type, tensor.data, tensor.dims);
  const writeString = (text) => {
    const bytes = new TextEncoder().encode(text);
    return { data: heap.writeBytes(bytes), length: bytes.length };
  };
  const elements = type === "string" ? heap.write(c.TenonString, data.map(writeString)) : heap.writeBytes(data);
  const sizes = heap.write(c.Int64, dims.map((value) => ({ value })));
  return heap.create("TenonValueWrap", TYPES[type].number, BigInt(dims.length), sizes, elements);
}

function readTensor(heap, name, address) {
  const tensor = heap.read(c.TenonTensor, address);
  const type = typeWithNumber(tensor.type);
  if (tensor.kind !== KIND_TENSOR || type === undefined) {
    throw new TypeError(`the output "${name}" is not a tensor of a type that JavaScript has`);
  }
  const dims = heap.readEach(c.Int64, tensor.dims, tensor.rank).map(({ value }) => value);
  const { array, packs = 1 } = TYPES[type];
  const length = Math.ceil(dims.reduce((a, b) => a * b, 1) / packs);
  const data = type === "string"
    ? heap.readEach(c.TenonString, tensor.data, length).map((text) => heap.readText(text.data, text.length))
    : new array(heap.readBytes(tensor.data, length * array.BYTES_PER_ELEMENT).buffer);
  return new Tensor(type, data, dims);
}

// Copies a result into a tensor that the caller has given for it.
function fill(name, target, result) {
  checkSize(target);
  if (target.type !== result.type || `${target.dims}` !== `${result.dims}`) {
    throw new TypeError(`the output "${name}" is ${result.type} [${result.dims}], unlike its tensor`);
  }
  result.data.forEach((element, index) => target.data[index] = element);
  return target;
}

export class InferenceSession {
  #module;
  #session;

  static async create(model, options = {}) {
    const providers = (options.executionProviders ?? []).map((each) => each.name ?? each);
    if (providers.length > 0 && !providers.some((name) => name === "wasm" || name === "cpu")) {
      throw new Error(`there is no provider ${providers.join(" or ")}, only wasm`);
    }
    loading ??= loadModule().catch((error) => {
      loading = undefined;
      throw error;
    });
    const [{ module, threads }, bytes, ...files] =
      await Promise.all([loading, bytesOf(model), ...(options.externalData ?? []).map(fileOf)]);
    return c.Heap.during(module, (heap) => {
      const session = heap.create("TenonSessionOpenBytes", heap.writeBytes(bytes), bytes.byteLength,
        writeOptions(heap, options, files, threads));
      const made = new InferenceSession();
      made.#module = module;
      made.#session = session;
      made.inputMetadata = readPorts(heap, (index) => module._TenonSessionInput(session, index));
      made.outputMetadata = readPorts(heap, (index) => module._TenonSessionOutput(session, index));
      made.inputNames = made.inputMetadata.map(({ name }) => name);
      made.outputNames = made.outputMetadata.map(({ name }) => name);
      return made;
    });
  }

  // The second argument may also be onnxruntime-web's options, which name no output.
  async run(feeds, fetches = {}) {
    if (this.#session === undefined) throw new Error("the session has been released");
    const named = Array.isArray(fetches) ? fetches : this.outputNames.filter((name) => Object.hasOwn(fetches, name));
    const names = named.length > 0 ? named : this.outputNames;
    const module = this.#module;
    return c.Heap.during(module, (heap) => {
      const own = (value) => {
        heap.atEnd(() => module._TenonValueRelease(value));
        return value;
      };
      const inputs = Object.entries(feeds).map(([name, tensor]) =>
        ({ name: heap.writeText(name), value: own(writeTensor(heap, name, tensor)) }));
      const outputs = heap.write(c.TenonOutput, names.map((name) => ({ name: heap.writeText(name) })));
      heap.call("TenonSessionRun", this.#session, heap.write(c.TenonInput, inputs), inputs.length, outputs, names.length, 0);
      const values = heap.readEach(c.TenonOutput, outputs, names.length).map(({ value }) => own(value));
      return Object.fromEntries(names.map((name, index) => {
        const result = readTensor(heap, name, module._TenonValueTensor(values[index]));
        return [name, fetches[name]?.data ? fill(name, fetches[name], result) : result];
      }));
    });
  }

  async release() {
    this.#module._TenonSessionRelease(this.#session ?? 0);
    this.#session = undefined;
  }
}
