"""Each operator, with its attributes, shapes and indices mutated, runs or raises. It never crashes.

The onnx package's cases are the starting points. FALCONET_MUTATIONS is the number for each.
"""

import os
import zlib

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, helper

import falconet
from onnx_cases import is_one_node_on_tensors, node_cases
from single_node import DEVICES

MUTATIONS = int(os.environ.get("FALCONET_MUTATIONS", "4"))
# Nothing between these and the limits, where a size would be valid but fill the memory.
INTEGERS = [0, 1, -1, 2, -2, 3, 5, -7, 2**45, -(2**45), 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0, -1, 0.3, 2.5, 1e-30, 1e30, np.inf, -np.inf, np.nan]


def pick(rng, options):
    return options[rng.integers(len(options))]


def mutate_attribute(rng, node, feeds):
    declared = onnx.defs.get_schema(node.op_type).attributes
    makers = {
        AttributeProto.INT: lambda: pick(rng, INTEGERS),
        AttributeProto.INTS: lambda: [
            pick(rng, INTEGERS[: pick(rng, [5, 13])]) for _ in range(rng.integers(1, 5))
        ],
        AttributeProto.FLOAT: lambda: float(pick(rng, FLOATS)),
    }
    names = sorted(name for name, attribute in declared.items() if int(attribute.type) in makers)
    if not names:
        return mutate_shape(rng, node, feeds)
    name = pick(rng, names)
    others = [attribute for attribute in node.attribute if attribute.name != name]
    del node.attribute[:]
    node.attribute.extend(
        [*others, helper.make_attribute(name, makers[int(declared[name].type)]())]
    )
    return None


def mutate_shape(rng, node, feeds):
    name = pick(rng, sorted(feeds))
    shape = list(feeds[name].shape)
    place = rng.integers(len(shape) + 1)
    shape[place : place + rng.integers(3)] = [pick(rng, [0, 1, 2, 3])] * rng.integers(2)
    feeds[name] = np.resize(feeds[name], shape)


def mutate_element(rng, node, feeds):
    name = pick(rng, sorted(feeds))
    feeds[name] = x = feeds[name].copy()
    if x.size:
        with np.errstate(all="ignore"):
            x.flat[rng.integers(x.size)] = np.array(
                pick(rng, INTEGERS if x.dtype.kind in "iu" else FLOATS)
            ).astype(x.dtype)


def mutate_type(rng, node, feeds):
    name = pick(rng, sorted(feeds))
    with np.errstate(all="ignore"):
        feeds[name] = (
            feeds[name].clip(-9, 9).astype(pick(rng, ["f2", "f4", "f8", "i1", "i8", "u1", "?"]))
        )


def leave_out_input(rng, node, feeds):
    node.input[rng.integers(len(node.input))] = ""


MUTATORS = [*[mutate_attribute, mutate_shape, mutate_element] * 3, mutate_type, leave_out_input]


@pytest.mark.parametrize(
    "case", [c for c in node_cases() if is_one_node_on_tensors(c)], ids=lambda case: case.name
)
def test_a_mutated_node_runs_or_raises(case):
    values = case.data_sets[0][0]
    for number in range(MUTATIONS):
        rng = np.random.default_rng([zlib.crc32(case.name.encode()), number])
        model = onnx.ModelProto.FromString(case.model.SerializeToString())
        feeds = {each.name: x for each, x in zip(model.graph.input, values, strict=True)}
        for _ in range(rng.integers(1, 3)):
            pick(rng, MUTATORS)(rng, model.graph.node[0], feeds)
        for each in model.graph.input:
            element = helper.np_dtype_to_tensor_dtype(feeds[each.name].dtype)
            each.type.CopyFrom(helper.make_tensor_type_proto(element, None))
        try:
            falconet.Session(model.SerializeToString(), device=pick(rng, DEVICES)).run(
                feeds, timeout=20
            )
        except falconet.Error as error:
            if error.code in ("internal", "timeout"):
                pytest.fail(f"mutation {number}: {error}\n{model.graph.node[0]}")
