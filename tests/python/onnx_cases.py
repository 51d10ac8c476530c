"""The test cases that come with the onnx package, and which of them Falconet refuses."""

import functools
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests

PLAIN_TYPES = {
    *(getattr(TensorProto, name) for name in ("FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE", "BOOL")),
    *(getattr(TensorProto, f"{sign}INT{bits}") for sign in ("", "U") for bits in (8, 16, 32, 64)),
}
REFUSED_OPERATORS = {"ImageDecoder": "decodes images", "TfIdfVectorizer": "works on text"}
REFUSED_DOMAINS = {
    "ai.onnx.ml": "classical machine learning",
    "ai.onnx.preview": "a preview",
    "ai.onnx.preview.training": "training",
}


@dataclass(frozen=True)
class Case:
    name: str
    model: onnx.ModelProto
    data_sets: list  # Pairs of inputs and expected outputs.
    rtol: float
    atol: float


@functools.cache
def node_cases():
    """The package computes these, from fixed seeds."""
    with warnings.catch_warnings(action="ignore"):
        found = load_model_tests(kind="node")
    return [
        Case(
            case.name,
            case.model,
            [[as_arrays(list(values)) for values in pair] for pair in case.data_sets],
            case.rtol,
            case.atol,
        )
        for case in found
    ]


def as_arrays(value):
    if isinstance(value, list):
        return [as_arrays(element) for element in value]
    if isinstance(value, TensorProto):
        return numpy_helper.to_array(value)
    return None if value is None else np.asarray(value)


def model_cases():
    """The package stores these as files."""
    cases = []
    for case in sorted(load_model_tests(kind="simple"), key=lambda case: case.name):
        model = onnx.load(Path(case.model_dir) / "model.onnx")
        data_sets = [
            [
                read_values(folder, "input", model.graph.input),
                read_values(folder, "output", model.graph.output),
            ]
            for folder in sorted(Path(case.model_dir).glob("test_data_set_*"))
        ]
        cases.append(Case(case.name, model, data_sets, case.rtol, case.atol))
    return cases


def element_type(declared):
    kind = declared.WhichOneof("value")
    content = getattr(declared, kind)
    return content.elem_type if kind == "tensor_type" else element_type(content.elem_type)


def reason_to_refuse(model):
    for node in model.graph.node:
        if reason := REFUSED_DOMAINS.get(node.domain) or REFUSED_OPERATORS.get(node.op_type):
            return reason
    types = {element_type(value.type) for value in (*model.graph.input, *model.graph.output)}
    return None if types <= PLAIN_TYPES else "strings, or numbers of under 8 bits or 8-bit floats"


def is_one_node_on_tensors(case):
    graph = case.model.graph
    return (
        len(graph.node) == 1
        and not any(attribute.HasField("g") for attribute in graph.node[0].attribute)
        and len(graph.input) > 0
        and all(each.type.HasField("tensor_type") for each in graph.input)
        and not reason_to_refuse(case.model)
    )


def read_values(folder, role, declarations):
    readers = {
        "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }
    values = []
    for number, declared in enumerate(declarations):
        if (path := folder / f"{role}_{number}.pb").exists():
            message, convert = readers[declared.type.WhichOneof("value")]
            values.append(convert(message.FromString(path.read_bytes())))
    return values
