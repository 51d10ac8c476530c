"""A compact notation for small ONNX models: `op.Relu(op.Add(f32(8, 8), 1.0))`.

An argument is an input of random values, a `weights` of such values, another operator, None for
one that is left out, or anything that NumPy takes for a constant. Plain floats are float32.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from bench.workloads import Feeds

OPSET = 21
MICROSOFT = "com.microsoft"


@dataclass(frozen=True, eq=False)
class Data:
    """A tensor of values that are uniform in [low, high)."""

    dtype: str
    shape: tuple[int, ...]
    low: float
    high: float
    is_constant: bool = False

    def within(self, low: float, high: float) -> "Data":
        return replace(self, low=low, high=high)

    def values(self, random: np.random.Generator) -> NDArray[Any]:
        values = random.random(self.shape, np.float32) * (self.high - self.low) + self.low
        return np.asarray(values if "float" in self.dtype else np.floor(values), self.dtype)

    def __str__(self) -> str:
        return f"{'const ' * self.is_constant}{self.dtype}{list(self.shape)}".replace(", ", ",")


Type = Callable[..., Data]


def _type(dtype: str, low: float, high: float) -> Type:
    return lambda *shape: Data(dtype, shape, low, high)


f16, f32, f64 = (_type(f"float{bits}", -2, 2) for bits in (16, 32, 64))
i8, i32, i64 = (_type(f"int{bits}", -100, 100) for bits in (8, 32, 64))
u8, u32 = (_type(f"uint{bits}", 0, 256) for bits in (8, 32))
boolean = _type("bool", 0, 2)


def weights(*shape: int, of: Type = f32) -> Data:
    data = replace(of(*shape), is_constant=True)
    return data.within(-0.1, 0.1) if "float" in data.dtype else data


def code(of: Type) -> int:
    """ONNX's number for a type."""
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(of().dtype)))


@dataclass(frozen=True, eq=False)
class Fed:
    """An input with these very values."""

    array: NDArray[Any]

    def __str__(self) -> str:
        return str(Data(self.array.dtype.name, self.array.shape, 0, 0))


class Op:
    def __init__(
        self,
        kind: str,
        *inputs: Any,
        outputs: int = 1,
        opset: int = OPSET,
        domain: str = "",
        **attributes: Any,
    ) -> None:
        self.kind, self.inputs, self.attributes = kind, inputs, attributes
        self.outputs, self.opset, self.domain = outputs, opset, domain

    def __str__(self) -> str:
        arguments = [_describe(each) for each in self.inputs]
        arguments += [f"{name}={_describe(value)}" for name, value in self.attributes.items()]
        arguments += [f"outputs={self.outputs}"] * (self.outputs > 1)
        return f"{self.domain}{'.' * bool(self.domain)}{self.kind}({', '.join(arguments)})"

    def operators(self) -> Iterator["Op"]:
        """This one, and all that it reads."""
        yield self
        for each in self.inputs:
            if isinstance(each, Op):
                yield from each.operators()

    def build(self) -> tuple[onnx.ModelProto, Feeds]:
        graph = _Graph()
        graph.name_of(self)
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in graph.feeds.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in graph.nodes[-1].output]
        return helper.make_model(
            helper.make_graph(graph.nodes, "case", inputs, outputs, graph.constants),
            opset_imports=[helper.make_opsetid("", self.opset), helper.make_opsetid(MICROSOFT, 1)],
            ir_version=10,
        ), graph.feeds


class _Operators:
    def __init__(self, domain: str) -> None:
        self._domain = domain

    def __getattr__(self, kind: str) -> Callable[..., Op]:
        return functools.partial(Op, kind, domain=self._domain)


op, microsoft = _Operators(""), _Operators(MICROSOFT)


def _describe(value: Any) -> str:
    if isinstance(value, onnx.GraphProto):
        return str(value.name)
    if isinstance(value, onnx.TensorProto):
        value = numpy_helper.to_array(value)
    if isinstance(value, np.ndarray):
        return _describe(value.tolist()) if value.size <= 8 else f"const {Fed(value)}"
    return str(value).replace(", ", ",") if isinstance(value, list) else str(value)


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.feeds: Feeds = {}
        self._names: dict[int, str] = {}
        self._random = np.random.default_rng(0)

    def name_of(self, value: Any) -> str:
        if value is None:
            return ""
        if id(value) not in self._names:
            self._names[id(value)] = name = f"v{len(self._names)}"
            self._add(name, value)
        return self._names[id(value)]

    def _add(self, name: str, value: Any) -> None:
        if isinstance(value, Op):
            inputs = [self.name_of(each) for each in value.inputs]
            outputs = [name, *(f"{name}_{number}" for number in range(1, value.outputs))]
            self.nodes.append(
                helper.make_node(
                    value.kind, inputs, outputs, domain=value.domain, **value.attributes
                )
            )
        elif isinstance(value, Fed):
            self.feeds[name] = value.array
        elif isinstance(value, Data) and not value.is_constant:
            self.feeds[name] = value.values(self._random)
        else:
            array = value.values(self._random) if isinstance(value, Data) else np.asarray(value)
            if isinstance(value, float | list) and array.dtype == np.float64:
                array = array.astype(np.float32)
            self.constants.append(numpy_helper.from_array(array, name))
