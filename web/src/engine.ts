// Loads the module that suits this browser, once for each page or worker.
import { bytesOf, checkOptions } from "./arguments.js";
import { FalconetError, refuse } from "./error.js";
import { reserveMemory } from "./memory.js";
import type { NativeModule, Result } from "./native.js";
import { fromNative } from "./tensor.js";

export interface EngineOptions {
  /** By default the number of cores, up to 4. A page that is not cross-origin isolated gets 1. */
  threads?: number;
  /** False forgoes fused multiply-adds, for the same results on every processor. */
  relaxedSimd?: boolean;
  /** The most that the module may hold, up to 4 GiB. By default 2 GiB, or less if that is refused. */
  memoryBytes?: number;
}

export interface Engine {
  version: string;
  /** "wasm_simd" or "wasm_relaxed". */
  isa: string;
  threads: number;
  /** What the module holds now. It never shrinks. */
  readonly memoryBytes: number;
}

const MOST_THREADS = 64;

// A module with one function, which swizzles two vectors of its arguments in the relaxed way.
const RELAXED_PROBE = Uint8Array.of(
  ...[0x00, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
  ...[1, 7, 1, 0x60, 2, 0x7b, 0x7b, 1, 0x7b],
  ...[3, 2, 1, 0],
  ...[10, 11, 1, 9, 0, 0x20, 0, 0x20, 1, 0xfd, 0x80, 0x02, 0x0b],
);

let loading: Promise<Engine> | undefined;
let loaded: { module: NativeModule; engine: Engine } | undefined;

/** Must finish before anything else is called. Only the first call's options count. */
export function initialize(options: EngineOptions = {}): Promise<Engine> {
  loading ??= load(options).catch((error: unknown) => {
    loading = undefined;
    throw error;
  });
  return loading;
}

async function load(options: EngineOptions): Promise<Engine> {
  checkOptions(options, { threads: "number", relaxedSimd: "boolean", memoryBytes: "number" });
  const cores = globalThis.navigator?.hardwareConcurrency ?? 1;
  const { threads: wanted = Math.min(cores, 4), relaxedSimd = true } = options;
  if (!Number.isInteger(wanted) || wanted < 1 || wanted > MOST_THREADS) {
    refuse(`threads must be a whole number from 1 to ${MOST_THREADS}, but is ${wanted}`);
  }
  // Without isolation a page may still make shared memory, but not hand it to a worker.
  const threads = globalThis.crossOriginIsolated === false ? 1 : wanted;
  const memory = reserveMemory(options.memoryBytes);
  const { default: create } = await (relaxedSimd && WebAssembly.validate(RELAXED_PROBE)
    ? import("./falconet-relaxed.js")
    : import("./falconet-simd.js"));
  const module = await create({
    wasmMemory: memory,
    workers: threads - 1,
    makeError: (code, message, node) => new FalconetError(code, message, node || null),
    makeTensor: fromNative,
  });
  const engine = {
    ...unwrap(module.describe()),
    threads,
    get memoryBytes() {
      return memory.buffer.byteLength;
    },
  };
  loaded = { module, engine };
  return engine;
}

export function current(): { module: NativeModule; engine: Engine } {
  return loaded ?? refuse("call `await initialize()` first");
}

export function unwrap<T>(result: Result<T>): T {
  if (result instanceof FalconetError) throw result;
  return result;
}

/** What a benchmark record calls a file with this content: "xxh128:" and its digest. */
export function digest(file: ArrayBuffer | ArrayBufferView): string {
  return unwrap(current().module.digest(bytesOf("the file", file)));
}
