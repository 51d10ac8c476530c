// Reserves the module's memory. It is shared, so the browser sets aside its greatest size at once.
import { FalconetError, refuse } from "./error.js";

const MIB = 2 ** 20;
const PAGE_BYTES = 2 ** 16;
const FIRST_BYTES = 16 * MIB;
const MOST_BYTES = 4096 * MIB;
// Phones often refuse the larger ones.
const DEFAULT_BYTES = [2048, 1024, 512, 256, 128].map((size) => size * MIB);

/** Room for `bytes`, or else for the largest default that the browser grants. */
export function reserveMemory(bytes: number | undefined): WebAssembly.Memory {
  if (bytes !== undefined && (bytes < FIRST_BYTES || bytes > MOST_BYTES)) {
    refuse(`memoryBytes must be from 16 MiB to 4 GiB, but is ${bytes}`);
  }
  const sizes = bytes === undefined ? DEFAULT_BYTES : [bytes];
  for (const size of sizes) {
    try {
      const maximum = Math.floor(size / PAGE_BYTES);
      return new WebAssembly.Memory({ initial: FIRST_BYTES / PAGE_BYTES, maximum, shared: true });
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
    }
  }
  const least = Math.floor(Math.min(...sizes) / MIB);
  throw new FalconetError("out_of_memory", `the browser will not reserve ${least} MiB of memory`);
}
