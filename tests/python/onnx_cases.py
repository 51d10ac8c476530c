"""The test cases that come with the onnx package, and which of them Falconet refuses."""

from pathlib import Path

import onnx
from onnx import TensorProto, numpy_helper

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


def cases(*kinds):
    """The folder of each case."""
    data = Path(onnx.__file__).parent / "backend/test/data"
    return [path.parent for kind in kinds for path in sorted((data / kind).glob("*/model.onnx"))]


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
