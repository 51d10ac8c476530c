"""What a model takes and gives, and says about itself, in ONNX Runtime's terms."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from falconet import _native
from falconet._errors import Error
from falconet._model import Model, ValueInfo, describe
from falconet.ort._options import SessionOptions

_ONNX_TYPE_NAMES = {"float32": "float", "float64": "double"}  # The others are NumPy's.


@dataclass(frozen=True)
class NodeArg:
    """An input or output as the file declares it, with a type such as "tensor(float)"."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    """What the file says about itself."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]
    graph_description: str = ""


def tensor_type(dtype: np.dtype[Any]) -> str:
    return f"tensor({_ONNX_TYPE_NAMES.get(dtype.name, dtype.name)})"


def node_arg(value: ValueInfo) -> NodeArg:
    kind = tensor_type(value.dtype)
    if value.is_sequence:
        kind = f"seq({kind})"
    if value.is_optional:
        kind = f"optional({kind})"
    return NodeArg(value.name, kind, [] if value.is_sequence else list(value.shape or ()))


def metadata_of(model: Model) -> ModelMetadata:
    known = model.metadata
    return ModelMetadata(
        known.producer_name,
        known.graph_name,
        known.domain,
        known.description,
        known.model_version,
        known.properties,
        known.graph_description,
    )


def with_overrides(values: Iterable[_native.ValueInfo], options: SessionOptions) -> list[ValueInfo]:
    """The values as declared, with the sizes that the options give to open axes."""

    def overridden(axis: int | str | None, denotation: str) -> int | str | None:
        by_name = options._sizes_by_name.get(axis) if isinstance(axis, str) else None
        sizes = {axis if isinstance(axis, int) else None, by_name}
        sizes = (sizes | {options._sizes_by_denotation.get(denotation)}) - {None}
        if len(sizes) > 1:
            raise Error(f"the axis {denotation!r} cannot have both of the sizes {sizes}")
        return sizes.pop() if sizes else axis

    def described(value: _native.ValueInfo) -> ValueInfo:
        (declared,) = describe([value])
        shape = declared.shape and tuple(map(overridden, declared.shape, value.denotations))
        return dataclasses.replace(declared, shape=shape)

    return [described(value) for value in values]


def fixed_shapes(inputs: Iterable[ValueInfo]) -> dict[str, list[int]] | None:
    """None unless every input is a tensor of one shape."""
    shapes = {}
    for each in inputs:
        if each.shape is None or each.is_sequence or each.is_optional:
            return None
        shapes[each.name] = [size for size in each.shape if isinstance(size, int)]
        if len(shapes[each.name]) < len(each.shape):
            return None
    return shapes
