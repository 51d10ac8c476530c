"""Writes small TFLite files, and runs them in Falconet and in LiteRT."""

from dataclasses import dataclass, field

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import falconet
from single_node import DEVICES, assert_same, open_device, random

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
NO_TENSOR = -1


@dataclass(eq=False)
class Tensor:
    """It is fed if it has `data` and is one of its graph's inputs, and else a constant."""

    data: np.ndarray | None = None
    dtype: type = np.float32
    scale: float | np.ndarray | None = None
    zero_point: int = 0
    axis: int = 0
    name: str = ""
    fields: dict = field(default_factory=dict)  # Of the schema's table, to set as they are.

    def __post_init__(self):
        if self.data is not None:
            self.data = np.asarray(self.data)
            self.dtype = self.data.dtype.type

    def like(self):
        """An output with the same type and quantization."""
        return Tensor(None, self.dtype, self.scale, self.zero_point)


def i32(*values):
    return np.array(values[0] if len(values) == 1 else values, np.int32)


def quantized(real, dtype=np.int8):
    """An activation, over the range of its values."""
    limits = np.iinfo(dtype)
    lowest, highest = min(real.min(), 0), max(real.max(), 0)
    scale = float(highest - lowest) / (limits.max - limits.min)
    zero_point = round(limits.min - lowest / scale)
    integers = np.clip(np.round(real / scale) + zero_point, limits.min, limits.max)
    return Tensor(integers.astype(dtype), scale=scale, zero_point=zero_point)


def symmetric(real, axis=None, most=127, dtype=np.int8):
    """Weights, with a scale for each index of `axis` or one for all."""
    others = tuple(each for each in range(real.ndim) if each != axis)
    scale = np.abs(real).max(others, keepdims=True) / most
    return Tensor(np.round(real / scale).astype(dtype), scale=scale.ravel(), axis=axis or 0)


def options(table, **fields):
    """One of the schema's tables of options, such as "Conv2D"."""
    made = getattr(schema, f"{table}OptionsT")()
    for name, value in fields.items():
        assert hasattr(made, name), name
        setattr(made, name, value)
    return made


def table(name, /, **fields):
    made = getattr(schema, f"{name}T")()
    vars(made).update(fields)
    return made


class Graph:
    def __init__(self, *inputs):
        self.inputs = list(inputs)
        self.outputs = []
        self.operators = []

    def add(self, kind, *inputs, options=None, outputs=None):
        """`kind` is a built-in's name, or a custom operator's if the options are bytes."""
        inputs = [x if x is None or isinstance(x, Tensor) else Tensor(x) for x in inputs]
        outputs = outputs or [next(x for x in inputs if x is not None).like()]
        self.outputs = [y if isinstance(y, Tensor) else Tensor(dtype=y) for y in outputs]
        self.operators.append((kind, inputs, self.outputs, options))
        return self.outputs[0] if len(outputs) == 1 else self.outputs

    def giving(self, *outputs):
        self.outputs = list(outputs)
        return self

    @property
    def feeds(self):
        return [x.data for x in self.inputs]


def _tensor_table(tensor, number, buffer):
    table = schema.TensorT()
    table.name = tensor.name or f"t{number}"
    table.shape = [] if tensor.data is None else list(tensor.data.shape)
    table.type = getattr(schema.TensorType, np.dtype(tensor.dtype).name.upper())
    table.buffer = buffer
    if tensor.scale is not None:
        table.quantization = schema.QuantizationParametersT()
        table.quantization.scale = np.atleast_1d(tensor.scale).astype(np.float32)
        table.quantization.zeroPoint = [tensor.zero_point] * np.size(tensor.scale)
        table.quantization.quantizedDimension = tensor.axis
    vars(table).update(tensor.fields)
    return table


def _operator_table(model, kind, given):
    code = schema.OperatorCodeT()
    table = schema.OperatorT()
    if isinstance(given, bytes):
        code.customCode, kind = kind, "CUSTOM"
        table.customOptions = list(given)
    elif given is not None:
        name = type(given).__name__.removesuffix("T")
        if hasattr(schema.BuiltinOptions, name):
            table.builtinOptionsType = getattr(schema.BuiltinOptions, name)
            table.builtinOptions = given
        else:
            table.builtinOptions2Type = getattr(schema.BuiltinOptions2, name)
            table.builtinOptions2 = given
    code.builtinCode = getattr(schema.BuiltinOperator, kind) if isinstance(kind, str) else kind
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    code.version = 2 if kind == "BROADCAST_TO" else 1
    table.opcodeIndex = len(model.operatorCodes)
    model.operatorCodes.append(code)
    return table


def _subgraph_table(model, graph):
    table = schema.SubGraphT()
    table.tensors, table.operators = [], []
    numbers = {None: NO_TENSOR}

    def number_of(tensor):
        if tensor not in numbers:
            buffer = 0
            is_variable = tensor.fields.get("isVariable")
            if tensor.data is not None and tensor not in graph.inputs and not is_variable:
                buffer = len(model.buffers)
                model.buffers.append(schema.BufferT())
                model.buffers[-1].data = np.frombuffer(tensor.data.tobytes(), np.uint8)
            numbers[tensor] = len(table.tensors)
            table.tensors.append(_tensor_table(tensor, numbers[tensor], buffer))
        return numbers[tensor]

    table.inputs = [number_of(x) for x in graph.inputs]
    for kind, inputs, outputs, given in graph.operators:
        operator = _operator_table(model, kind, given)
        operator.inputs = [number_of(x) for x in inputs]
        operator.outputs = [number_of(y) for y in outputs]
        table.operators.append(operator)
    table.outputs = [number_of(y) for y in graph.outputs]
    return table


def model_of(*graphs):
    """As the schema's objects, for a test to change before `pack`."""
    model = schema.ModelT()
    model.version, model.operatorCodes, model.buffers = 3, [], [schema.BufferT()]
    model.subgraphs = [_subgraph_table(model, graph) for graph in graphs]
    return model


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def write(*graphs):
    return pack(model_of(*graphs))


def run_litert(content, feeds, xnnpack=False, keep_tensors=False):
    """Gives the outputs and the interpreter. Its own kernels take more types than XNNPACK's."""
    resolver = OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(
        model_content=content,
        experimental_op_resolver_type=resolver,
        experimental_preserve_all_tensors=keep_tensors,
    )
    for details, x in zip(interpreter.get_input_details(), feeds, strict=True):
        if tuple(details["shape"]) != x.shape:
            interpreter.resize_tensor_input(details["index"], x.shape, strict=True)
    interpreter.allocate_tensors()
    for details, x in zip(interpreter.get_input_details(), feeds, strict=True):
        interpreter.set_tensor(details["index"], x)
    interpreter.invoke()
    outputs = [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]
    return outputs, interpreter


def run_falconet(source, feeds, device="cpu"):
    session = falconet.Session(source, device=open_device(device))
    named = {declared.name: x for declared, x in zip(session.inputs, feeds, strict=True)}
    return list(session.run(named).values())


def assert_within_a_step(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(actual.astype(int), expected.astype(int), rtol=0, atol=1)


def assert_gives(graphs, expected, tolerance=1e-5):
    """Quantized outputs may be one step off."""
    for device in DEVICES:
        outputs = run_falconet(write(*graphs), graphs[0].feeds, device)
        for tensor, actual, wanted in zip(graphs[0].outputs, outputs, expected, strict=True):
            if tensor.scale is None:
                assert_same(actual, np.asarray(wanted), tolerance)
            else:
                assert_within_a_step(actual, wanted)


def assert_matches_litert(*graphs, tolerance=1e-5, xnnpack=False):
    expected, _ = run_litert(write(*graphs), graphs[0].feeds, xnnpack)
    if xnnpack and graphs[0].outputs[0].fields.get("shape") is None:
        # It takes only operators whose outputs' shapes the file declares.
        for tensor, result in zip(graphs[0].outputs, expected, strict=True):
            tensor.fields["shape"] = result.shape
        expected, _ = run_litert(write(*graphs), graphs[0].feeds, xnnpack)
    assert_gives(graphs, expected, tolerance)


def single(kind, *inputs, fed=(0,), **settings):
    """A graph of one operator. The inputs whose numbers are not in `fed` are constants."""
    inputs = [x if x is None or isinstance(x, Tensor) else Tensor(x) for x in inputs]
    graph = Graph(*(inputs[number] for number in fed))
    graph.add(kind, *inputs, **settings)
    return graph


def two_signatures():
    model = model_of(single("EXP", random(3)), single("NEG", random(3)))
    model.signatureDefs = [
        table(
            "SignatureDef",
            signatureKey=key,
            subgraphIndex=subgraph,
            inputs=[table("TensorMap", name="x", tensorIndex=0)],
            outputs=[table("TensorMap", name=output, tensorIndex=1)],
        )
        for key, subgraph, output in (("negate", 1, "x"), ("serve", 0, "y"))
    ]
    return pack(model)
