// Reads and writes the structs of tenon.h in the memory of a WebAssembly module.

// Gives each field its offset, by the rules of C for 32-bit addresses. A field's value is its size.
// The structs only ever grow at their ends, so each lists just the fields up to the last one in use.
function layOut(fields) {
  let size = 0;
  const places = Object.entries(fields).map(([name, width]) => {
    const offset = Math.ceil(size / width) * width;
    size = offset + width;
    return { name, width, offset };
  });
  const alignment = Math.max(...Object.values(fields));
  return { places, size: Math.ceil(size / alignment) * alignment };
}

export const Word = layOut({ value: 4 });
export const Int64 = layOut({ value: 8 });
export const TenonString = layOut({ data: 4, length: 4 });
export const TenonTensor =
  layOut({ size: 4, flags: 4, name: 4, kind: 4, type: 4, rank: 8, dims: 4, data: 4 });
export const TenonPort =
  layOut({ size: 4, type: 4, name: 4, rank: 8, dims: 4, dimNames: 4, hasDefault: 4, kind: 4 });
export const TenonInput = layOut({ name: 4, value: 4, donate: 4 });
export const TenonOutput = layOut({ name: 4, value: 4, keepOnDevice: 4 });
export const TenonDimension = layOut({ name: 4, size: 8, isDenotation: 4 });
export const TenonFile = layOut({ name: 4, bytes: 4, length: 4 });
export const TenonSessionOptions = layOut({
  size: 4, flags: 4, runtime: 4, threads: 4, providers: 4, providerCount: 4, shapes: 4, shapeCount: 4,
  dataFolder: 4, cacheFolder: 4, extraOutputs: 4, extraOutputCount: 4, memoryLimit: 4,
  disabledRewrites: 4, disabledRewriteCount: 4, dimensions: 4, dimensionCount: 4, initializers: 4,
  initializerCount: 4, files: 4, fileCount: 4,
});

// The memory for one call into the module. Heap.during frees all of it when the call ends.
export class Heap {
  #module;
  #cleanUps = [];

  static during(module, work) {
    const heap = new Heap();
    heap.#module = module;
    try {
      return work(heap);
    } finally {
      for (const cleanUp of heap.#cleanUps.reverse()) cleanUp();
    }
  }

  // Any call may grow the memory, which replaces its buffer.
  get #buffer() { return this.#module.wasmMemory.buffer; }

  atEnd(cleanUp) { this.#cleanUps.push(cleanUp); }

  // Returns the address of some zeros.
  allocate(bytes) {
    const address = bytes < 2 ** 31 ? this.#module._calloc(bytes || 1, 1) >>> 0 : 0;
    if (address === 0) throw new RangeError(`out of memory for ${bytes} bytes`);
    this.atEnd(() => this.#module._free(address));
    return address;
  }

  // Calls a function of tenon.h, and throws the error that it returns.
  call(name, ...words) {
    const error = this.#module[`_${name}`](...words);
    if (error === 0) return;
    this.atEnd(() => this.#module._TenonErrorRelease(error));
    throw new Error(this.readText(this.#module._TenonErrorMessage(error)));
  }

  // Like `call`, for a function whose last parameter receives a new object.
  create(name, ...words) {
    const place = this.allocate(Word.size);
    this.call(name, ...words, place);
    return this.read(Word, place).value;
  }

  writeBytes({ buffer, byteOffset, byteLength }) {
    const address = this.allocate(byteLength);
    new Uint8Array(this.#buffer).set(new Uint8Array(buffer, byteOffset, byteLength), address);
    return address;
  }

  writeText(text) { return this.writeBytes(new TextEncoder().encode(`${text}\0`)); }

  // Writes an array of structs. A field that an item lacks is zero.
  write(struct, items) {
    const address = this.allocate(struct.size * items.length);
    const view = new DataView(this.#buffer, address);
    items.forEach((item, index) => {
      for (const { name, width, offset } of struct.places) {
        const at = index * struct.size + offset;
        if (width === 8) view.setBigInt64(at, BigInt(item[name] ?? 0), true);
        else view.setUint32(at, item[name] ?? 0, true);
      }
    });
    return address;
  }

  // Returns a copy.
  readBytes(address, length) { return new Uint8Array(this.#buffer, address, length).slice(); }

  readText(address, length) {
    length ??= new Uint8Array(this.#buffer, address >>> 0).indexOf(0);
    return new TextDecoder("utf-8", { ignoreBOM: true }).decode(this.readBytes(address >>> 0, length));
  }

  read(struct, address, index = 0) {
    const view = new DataView(this.#buffer, (address >>> 0) + index * struct.size);
    return Object.fromEntries(struct.places.map(({ name, width, offset }) =>
      [name, width === 8 ? Number(view.getBigInt64(offset, true)) : view.getUint32(offset, true)]));
  }

  readEach(struct, address, length) {
    return Array.from({ length }, (_, index) => this.read(struct, address, index));
  }
}
