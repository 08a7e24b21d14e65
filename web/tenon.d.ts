/** The array that holds the elements of each type. The types of 4 bits have two in a byte. */
export interface DataTypeMap {
  float32: Float32Array;
  float64: Float64Array;
  /** This is a Float16Array where JavaScript has one. A Uint16Array of the bits is always taken. */
  float16: Uint16Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  int4: Uint8Array;
  uint4: Uint8Array;
  bool: Uint8Array;
  string: string[];
}

export type TensorType = keyof DataTypeMap;
type PlainArray = readonly (number | bigint | boolean | string)[];

export class Tensor<T extends TensorType = TensorType> {
  /** A typed array is not copied. Without `dims`, the tensor has one axis. */
  constructor(type: T, data: DataTypeMap[T] | PlainArray, dims?: readonly number[]);
  constructor(data: DataTypeMap[T] | readonly boolean[], dims?: readonly number[]);
  readonly type: T;
  readonly data: DataTypeMap[T];
  readonly dims: readonly number[];
  readonly size: number;
  readonly location: "cpu";
  getData(): Promise<DataTypeMap[T]>;
  reshape(dims: readonly number[]): Tensor<T>;
  dispose(): void;
}

/** Bytes, a URL, or under Node.js a path. */
export type Source = string | URL | Blob | ArrayBufferLike | Uint8Array;

export interface SessionOptions {
  /** The list must have "wasm" or "cpu", which are the same here. */
  executionProviders?: readonly (string | { readonly name: string })[];
  /** Files of external data. `path` is the location that the model gives. */
  externalData?: readonly (string | { path: string; data: Source })[];
  /** Sizes for the inputs' named dimensions. */
  freeDimensionOverrides?: { readonly [name: string]: number };
  /** Every level but "disabled" optimizes fully. */
  graphOptimizationLevel?: "disabled" | "basic" | "extended" | "layout" | "all";
}

/** A dimension of `shape` is a size, a name, or -1 if it has neither. */
export type ValueMetadata =
  | { name: string; isTensor: true; type: TensorType; shape: readonly (number | string)[] }
  | { name: string; isTensor: false };

export class InferenceSession {
  private constructor();
  /** Opens an ONNX model or a saved plan. */
  static create(model: Source, options?: SessionOptions): Promise<InferenceSession>;
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly ValueMetadata[];
  readonly outputMetadata: readonly ValueMetadata[];
  /** Computes the outputs that `fetches` names, or all. A tensor in `fetches` gets its result. */
  run(
    feeds: { readonly [name: string]: Tensor },
    fetches?: readonly string[] | { readonly [name: string]: Tensor | null },
  ): Promise<{ [name: string]: Tensor }>;
  /** Frees the session's memory, which the garbage collector cannot do. */
  release(): Promise<void>;
}

/** The first session reads these settings, and they then hold for all. */
export const env: {
  wasm: {
    /** By default half the processors, and at most 4. It becomes 1 where a page allows no threads. */
    numThreads?: number;
    /** The URL of the folder of the .wasm files, with a final slash. By default the package's own. */
    wasmPaths?: string;
  };
};
