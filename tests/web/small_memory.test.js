// The package in a browser that, like a phone's, will not reserve much memory.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { initialize, Model, Session, tensor } from "falconet";

const MIB = 2 ** 20;
let mostBytes = 100 * MIB;
let grantedBytes = 0;

WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
  construct(Memory, [limits]) {
    const bytes = limits.maximum * 2 ** 16;
    if (bytes > mostBytes) throw new RangeError("Out of memory");
    grantedBytes = bytes;
    return new Memory(limits);
  },
});

await assert.rejects(initialize(), { code: "out_of_memory", message: /128 MiB/ });
mostBytes = 600 * MIB;
await assert.rejects(initialize({ memoryBytes: 700 * MIB }), { message: /700 MiB/ });

await initialize({ threads: 1 });
assert.equal(grantedBytes, 512 * MIB);
const session = new Session(new Model(readFileSync("negate.onnx")));
assert.deepEqual([...session.run({ x: tensor("float32", [2], [1, 2]) }).y.data], [-1, -2]);
