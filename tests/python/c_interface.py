"""Calls ONNX Runtime's C interface in any library, by the order of Falconet's own table."""

import ctypes
import re
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
from onnx import helper

_SOURCES = Path(__file__).parents[2] / "ort"
_lists = re.findall(r"\(\{(.*?)\}\)", (_SOURCES / "function_names.h").read_text(), re.DOTALL)
FUNCTIONS, WITHOUT_STATUS = (re.findall(r'"(\w+)"', each) for each in _lists)
SERVED = {
    name
    for file in _SOURCES.glob("*.cpp")
    for name in re.findall(r'entry[<(]"(\w+)"', file.read_text())
}


class Failure(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


def pointers(values):
    return (c_void_p * len(values))(*values)


def strings(texts):
    return (c_char_p * len(texts))(*(text.encode() for text in texts))


def integers(values):
    return (c_int64 * len(values))(*values)


def _argument(value):
    if isinstance(value, str | Path):
        return str(value).encode()
    return c_void_p(value) if isinstance(value, int) else value


class Interface:
    """Handles are integers. Most are never released, since the tests are short."""

    def __init__(self, path, version=28):
        self.library = ctypes.CDLL(str(path))
        self.library.OrtGetApiBase.restype = POINTER(c_void_p)
        base = self.library.OrtGetApiBase()
        self.table = CFUNCTYPE(POINTER(c_void_p), ctypes.c_uint32)(base[0])(version)
        self.release = CFUNCTYPE(c_char_p)(base[1])().decode()

    def plain(self, name, *arguments, result=c_void_p):
        index = name if isinstance(name, int) else FUNCTIONS.index(name)
        return CFUNCTYPE(result)(self.table[index])(*map(_argument, arguments))

    def check(self, status):
        if status:
            code = self.plain("GetErrorCode", status, result=c_int)
            message = self.plain("GetErrorMessage", status, result=c_char_p).decode()
            self.plain("ReleaseStatus", status)
            raise Failure(code, message)

    def call(self, name, *arguments):
        self.check(self.plain(name, *arguments))

    def get(self, name, *arguments, kind=c_void_p):
        """Calls a function whose last argument receives its result."""
        result = kind()
        self.call(name, *arguments, byref(result))
        return result.value

    @property
    def allocator(self):
        return self.get("GetAllocatorWithDefaultOptions")

    @property
    def memory(self):
        return self.get("CreateCpuMemoryInfo", 0, 0)

    def text(self, name, *arguments):
        """Calls a function that gives a string from the default allocator."""
        address = self.get(name, *arguments)
        if address is None:
            return None
        found = ctypes.string_at(address).decode()
        self.call("AllocatorFree", self.allocator, address)
        return found

    def open(self, model, options=None):
        environment = self.get("CreateEnv", 3, "test")
        if isinstance(model, Path):
            return self.get("CreateSession", environment, model, options)
        buffer = bytearray(model.SerializeToString())
        data = (ctypes.c_char * len(buffer)).from_buffer(buffer)
        session = self.get("CreateSessionFromArray", environment, data, len(buffer), options)
        ctypes.memset(data, 0, len(buffer))  # The library must not need the bytes any more.
        return session

    def wrap(self, array):
        """The array must outlive the value."""
        memory = self.memory, array.ctypes.data, array.nbytes
        kind = integers(array.shape), array.ndim, helper.np_dtype_to_tensor_dtype(array.dtype)
        return self.get("CreateTensorWithDataAsOrtValue", *memory, *kind)

    def describe_tensor(self, info):
        rank = self.get("GetDimensionsCount", info, kind=c_size_t)
        sizes, names = integers([0] * rank), strings([""] * rank)
        self.call("GetDimensions", info, sizes, rank)
        self.call("GetSymbolicDimensions", info, names, rank)
        return self.get("GetTensorElementType", info, kind=c_int), list(sizes), list(names)

    def describe(self, type_info):
        """A tensor's element type, sizes and their names, inside a pair for each container."""
        match self.get("GetOnnxTypeFromTypeInfo", type_info, kind=c_int):
            case 1:
                return self.describe_tensor(self.get("CastTypeInfoToTensorInfo", type_info))
            case 2:
                sequence = self.get("CastTypeInfoToSequenceTypeInfo", type_info)
                return "sequence", self.describe(self.get("GetSequenceElementType", sequence))
            case 6:
                optional = self.get("CastTypeInfoToOptionalTypeInfo", type_info)
                return "optional", self.describe(self.get("GetOptionalContainedTypeInfo", optional))

    def signature(self, session, side):
        """`side` is "Input" or "Output"."""
        return {
            self.text(f"SessionGet{side}Name", session, i, self.allocator): self.describe(
                self.get(f"SessionGet{side}TypeInfo", session, i)
            )
            for i in range(self.get(f"SessionGet{side}Count", session, kind=c_size_t))
        }

    def read(self, value):
        """A copy of the value, as an array, a list of them or None."""
        if not self.get("HasValue", value, kind=c_int):
            return None
        if not self.get("IsTensor", value, kind=c_int):
            count = self.get("GetValueCount", value, kind=c_size_t)
            return [self.read(self.get("GetValue", value, i, self.allocator)) for i in range(count)]
        element, shape, _ = self.describe_tensor(self.get("GetTensorTypeAndShape", value))
        size = self.get("GetTensorSizeInBytes", value, kind=c_size_t)
        data = ctypes.string_at(self.get("GetTensorMutableData", value), size)
        return np.frombuffer(data, helper.tensor_dtype_to_np_dtype(element)).reshape(shape)

    def run_values(self, session, inputs, outputs, options=None):
        """Takes values by name. An output of None asks for a new one."""
        results = pointers(list(outputs.values()))
        fed = strings(inputs), pointers(list(inputs.values())), len(inputs)
        self.call("Run", session, options, *fed, strings(outputs), len(outputs), results)
        return list(results)

    def run(self, session, inputs, names, options=None):
        fed = {name: self.wrap(array) for name, array in inputs.items()}
        values = self.run_values(session, fed, dict.fromkeys(names), options)
        results = [self.read(value) for value in values]
        for value in values:
            self.plain("ReleaseValue", value)
        return results
