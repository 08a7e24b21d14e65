// The tensors that a session takes and returns.

// Each type's number in ONNX, its kind of array, and how many elements an item of that array holds.
export const TYPES = {
  float32: { number: 1, array: Float32Array },
  uint8: { number: 2, array: Uint8Array },
  int8: { number: 3, array: Int8Array },
  uint16: { number: 4, array: Uint16Array },
  int16: { number: 5, array: Int16Array },
  int32: { number: 6, array: Int32Array },
  int64: { number: 7, array: BigInt64Array },
  string: { number: 8, array: Array },
  bool: { number: 9, array: Uint8Array },
  float16: { number: 10, array: globalThis.Float16Array ?? Uint16Array },
  float64: { number: 11, array: Float64Array },
  uint32: { number: 12, array: Uint32Array },
  uint64: { number: 13, array: BigUint64Array },
  uint4: { number: 21, array: Uint8Array, packs: 2 },
  int4: { number: 22, array: Uint8Array, packs: 2 },
};

export const typeWithNumber = (number) => Object.keys(TYPES).find((x) => TYPES[x].number === number);

function guessType(data) {
  const type = Array.isArray(data)
    ? { string: "string", boolean: "bool" }[typeof data[0]]
    : Object.keys(TYPES).find((each) => data instanceof TYPES[each].array);
  if (type === undefined && data instanceof Uint8ClampedArray) return "uint8";
  if (type === undefined) throw new TypeError("the type of the tensor's data must be stated");
  return type;
}

// Converts a plain array, and takes a typed one without a copy.
function toArray(type, data) {
  const { array } = TYPES[type];
  if (type === "string" && !(Array.isArray(data) && data.every((x) => typeof x === "string"))) {
    throw new TypeError("a tensor of strings needs an array of strings");
  }
  if (data instanceof array) return data;
  const isSameBits = (type === "float16" && data instanceof Uint16Array) ||
    (type === "uint8" && data instanceof Uint8ClampedArray);
  if (isSameBits) return new array(data.buffer, data.byteOffset, data.length);
  if (!Array.isArray(data) || TYPES[type].packs || (type === "float16" && array === Uint16Array)) {
    throw new TypeError(`a tensor of ${type} needs a ${array.name}`);
  }
  return array.from(data, array.name.startsWith("Big") ? BigInt : Number);
}

// Throws unless the tensor's data has the length that its dimensions call for.
export function checkSize({ type, data, dims }) {
  if (!dims.every((size) => Number.isSafeInteger(size) && size >= 0)) {
    throw new RangeError(`the dimensions [${dims}] are not all whole numbers from 0 on`);
  }
  const count = dims.reduce((a, b) => a * b, 1);
  const length = Math.ceil(count / (TYPES[type].packs ?? 1));
  if (data.length !== length) {
    throw new RangeError(`the dimensions [${dims}] need ${length} items, but the data has ${data.length}`);
  }
  return count;
}

export class Tensor {
  // The type may be left out if the data tells it.
  constructor(...words) {
    const [type, data, dims] = typeof words[0] === "string" ? words : [guessType(words[0]), ...words];
    if (!Object.hasOwn(TYPES, type)) throw new TypeError(`there is no tensor type "${type}"`);
    this.type = type;
    this.data = toArray(type, data);
    this.dims = [...dims ?? [this.data.length]];
    this.size = checkSize(this);
    this.location = "cpu";
  }

  async getData() { return this.data; }
  reshape(dims) { return new Tensor(this.type, this.data, dims); }
  dispose() {}  // The data is an ordinary array, which the garbage collector frees.
}
