"""Compares the plans of typical blocks with plans.json, so a lost fusion fails without a clock.

After a change that is meant to alter them, run this file with FALCONET_UPDATE_PLANS=1 and commit
the difference.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

import sample_models as samples

RECORD = Path(__file__).with_name("plans.json")
# Small enough for any second-level cache, whose size would otherwise steer the plans.
SIDE = 12


class Graph:
    """Collects nodes, as in `graph.Add(x, y)`. An array among the inputs becomes a constant."""

    def __init__(self):
        self.nodes = []
        self.weights = {}

    def __getattr__(self, op_type):
        def add(*inputs, outputs=1, **attributes):
            name = f"{op_type}{len(self.nodes)}"
            names = [f"{name}:{index}" for index in range(outputs)]
            inputs = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            self.nodes.append(helper.make_node(op_type, inputs, names, name, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def constant(self, array):
        name = f"constant{len(self.weights)}"
        self.weights[name] = np.float32(array) if isinstance(array, float) else np.asarray(array)
        return name

    def convolve(self, x, inputs, outputs, size=1, group=1):
        weights = samples.random(outputs, inputs // group, size, size)
        return self.Conv(x, weights, samples.random(outputs), pads=[size // 2] * 4, group=group)

    def silu(self, x):
        return self.Mul(x, self.Sigmoid(x))

    def linear(self, x, inputs, outputs):
        return self.Add(self.MatMul(x, samples.random(inputs, outputs)), samples.random(outputs))


def residual_block(g, x):
    statistics = [np.abs(samples.random(32))] * 4
    y = g.Relu(g.BatchNormalization(g.convolve(x, 32, 32, 3), *statistics))
    return g.Relu(g.Add(g.convolve(y, 32, 32, 3), x))


def inverted_residual_with_excitation(g, x):
    y = g.Clip(g.convolve(x, 32, 96), 0.0, 6.0)
    y = g.HardSwish(g.convolve(y, 96, 96, 3, group=96))
    gate = g.HardSigmoid(g.convolve(g.Relu(g.convolve(g.GlobalAveragePool(y), 96, 24)), 24, 96))
    return g.Add(g.convolve(g.Mul(y, gate), 96, 32), x)


def split_and_concatenate(g, x):
    kept, fed = g.Split(g.silu(g.convolve(x, 32, 32)), [16, 16], axis=1, outputs=2)
    grown = g.Add(g.silu(g.convolve(fed, 16, 16, 3)), fed)
    return g.silu(g.convolve(g.Concat(kept, fed, grown, axis=1), 48, 32))


def channel_shuffle(g, x):
    kept, fed = g.Split(x, [16, 16], axis=1, outputs=2)
    joined = g.Concat(kept, g.Relu(g.convolve(fed, 16, 16)), axis=1)
    grouped = g.Transpose(g.Reshape(joined, [1, 2, 16, SIDE, SIDE]), perm=[0, 2, 1, 3, 4])
    return g.convolve(g.Reshape(grouped, [1, 32, SIDE, SIDE]), 32, 32)


def upsample_and_concatenate(g, x):
    small = g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    large = g.Resize(small, "", np.float32([1, 1, 2, 2]), mode="nearest")
    return g.convolve(g.Concat(large, g.convolve(x, 32, 32), axis=1), 64, 32)


def channels_last_export(g, x):
    y = g.Relu(g.Transpose(x, perm=[0, 2, 3, 1]))
    y = g.Pad(g.Transpose(y, perm=[0, 3, 1, 2]), [0, 0, 0, 0, 0, 0, 1, 1])
    return g.Conv(y, samples.random(32, 32, 3, 3), strides=[2, 2])


def transformer_block(g, x):
    tokens = g.Transpose(g.Reshape(x, [1, 32, SIDE**2]), perm=[0, 2, 1])
    normal = g.LayerNormalization(tokens, samples.random(32), samples.random(32))
    query, key, value = (
        g.Transpose(g.Reshape(part, [1, SIDE**2, 2, 16]), perm=order)
        for part, order in zip(
            g.Split(g.linear(normal, 32, 96), [32] * 3, axis=2, outputs=3),
            ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]),
            strict=True,
        )
    )
    mixed = g.MatMul(g.Softmax(g.Mul(g.MatMul(query, key), 0.25)), value)
    tokens = g.Add(g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [1, SIDE**2, 32]), tokens)
    y = g.linear(tokens, 32, 128)
    gelu = g.Mul(g.Mul(y, g.Add(g.Erf(g.Div(y, 2**0.5)), 1.0)), 0.5)
    return g.Add(g.linear(gelu, 128, 32), tokens)


BLOCKS = [
    residual_block,
    inverted_residual_with_excitation,
    split_and_concatenate,
    channel_shuffle,
    upsample_and_concatenate,
    channels_last_export,
    transformer_block,
]


def bench(command, save, block, *flags):
    # A stem and a head put the block in the middle of a network, away from the caller's layout.
    graph = Graph()
    y = graph.ReduceMean(block(graph, graph.convolve("x", 3, 32, 3)), [-1, -2])
    declared = [samples.value("x", [1, 3, SIDE, SIDE])], [samples.value(y, None)]
    model = save(samples.model(graph.nodes, *declared, graph.weights))
    command("bench", model, *flags, "--loops", 1, "--json", "r.json")
    (entry,) = json.loads((command.folder / "r.json").read_bytes())["models"]
    return entry


def assert_recorded(name, plan, entry):
    recorded = json.loads(RECORD.read_bytes())
    if os.environ.get("FALCONET_UPDATE_PLANS"):
        RECORD.write_text(json.dumps(recorded | {name: plan}, indent=2) + "\n")
        pytest.skip("recorded")
    steps = [f"{layer['kernel']}: {layer['nodes']}" for layer in entry["layers"]]
    assert plan == recorded[name], "\n".join(steps)


@pytest.mark.parametrize("block", BLOCKS)
def test_the_plan_is_the_recorded_one(command, save, block):
    # The portable kernels on one thread plan the same on every machine.
    entry = bench(command, save, block, "--isa", "portable", "--threads", 1)
    copies = [layer for layer in entry["layers"] if layer["primitive"] == "Raster"]
    plan = {
        "steps": sum(layer["calls"] for layer in entry["layers"]),
        "bytes_copied": sum(layer["bytes_written"] for layer in copies),
        "working_bytes": entry["working_bytes"],
    }
    assert_recorded(block.__name__, plan, entry)


@pytest.mark.parametrize("api", ["opencl", "vulkan"])
@pytest.mark.parametrize("block", BLOCKS)
def test_a_warm_run_asks_the_recorded_calls_of_the_driver(command, save, block, api):
    entry = bench(command, save, block, "--device", api)
    assert_recorded(f"{block.__name__} on {api}", entry["gpu"]["driver_calls"], entry)
