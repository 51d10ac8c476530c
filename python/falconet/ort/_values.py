"""OrtValue, which holds an array, a list of arrays or nothing."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from falconet import _arrays
from falconet._tensor import Tensor
from falconet.ort._errors import InvalidValue, RuntimeException, unsupported
from falconet.ort._memory import OrtMemoryInfo, require_host
from falconet.ort._signature import tensor_type

# A NumPy type, or ONNX's number for one.
ElementType = DTypeLike | int

_ONNX_NUMBERS = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
    "bfloat16": 16,
}
_TYPE_NAMES = {number: name for name, number in _ONNX_NUMBERS.items()}


class OrtValue:
    """A tensor on the host, a sequence of them, or an empty optional."""

    def __init__(self, contents: NDArray[Any] | list[NDArray[Any]] | None) -> None:
        self._contents = contents

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: NDArray[Any],
        /,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> Self:
        """Shares the array's memory if it is contiguous, and copies it otherwise."""
        require_host(device_type)
        array = np.asarray(numpy_obj, order="C")
        dtype_of(array.dtype)
        return cls(array)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: NDArray[Any], /, onnx_element_type: int
    ) -> Self:
        """Takes the array's bits for those of another type of the same size, such as bfloat16."""
        dtype = dtype_of(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise InvalidValue(f"Falconet: {data.dtype} and {dtype} differ in size")
        return cls(np.asarray(data, order="C").view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> Self:
        """A new tensor of zeros."""
        require_host(memory_info.name if memory_info else device_type)
        return cls(np.zeros(shape, dtype_of(element_type)))

    @classmethod
    def from_dlpack(cls, data: object, /) -> Self:
        """Shares the memory of an array on the host, such as PyTorch's."""
        return cls(Tensor.from_dlpack(data).numpy())

    def numpy(self) -> NDArray[Any]:
        """An array that shares the elements."""
        if not isinstance(self._contents, np.ndarray):
            raise RuntimeException("Falconet: this OrtValue does not hold a tensor")
        return self._contents.view()

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        """Copies in as many elements of the same type."""
        target, source = self.numpy(), np.asarray(data)
        if source.size != target.size or source.dtype != target.dtype:
            raise RuntimeException(
                f"Falconet: cannot copy {source.dtype} {list(source.shape)} "
                f"into {target.dtype} {list(target.shape)}"
            )
        target[...] = source.reshape(target.shape)

    def shape(self) -> list[int]:
        """The extent of each axis."""
        return list(self.numpy().shape)

    def data_type(self) -> str:
        """Such as "tensor(float)"."""
        if isinstance(self._contents, list):
            dtype = self._contents[0].dtype if self._contents else np.dtype(np.float32)
            return f"seq({tensor_type(dtype)})"
        return tensor_type(self.numpy().dtype)

    def element_type(self) -> int:
        """ONNX's number for the type of the elements."""
        return _ONNX_NUMBERS[self.numpy().dtype.name]

    def data_ptr(self) -> int:
        """The address of the first element, or 0 if there is none."""
        array = self.numpy()
        return array.ctypes.data if array.size else 0

    def tensor_size_in_bytes(self) -> int:
        """That of all the elements."""
        return self.numpy().nbytes

    def device_name(self) -> str:
        """Always "cpu"."""
        return "cpu"

    def has_value(self) -> bool:
        """False for an empty optional."""
        return self._contents is not None

    def is_tensor(self) -> bool:
        """False for a sequence."""
        return not isinstance(self._contents, list)

    def is_tensor_sequence(self) -> bool:
        """False for a tensor."""
        return isinstance(self._contents, list)

    def is_sparse_tensor(self) -> bool:
        """Always False."""
        return False

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        array = self.numpy()
        return np.array(array, dtype) if copy else np.asarray(array, dtype)

    def __dlpack__(self, **options: Any) -> object:
        return Tensor(self.numpy()).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return Tensor(self.numpy()).__dlpack_device__()


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    """Copies each source into its destination."""
    for source, destination in zip(src, dst, strict=True):
        destination.update_inplace(source)


def dtype_of(element_type: ElementType) -> np.dtype[Any]:
    if isinstance(element_type, int):
        name = _TYPE_NAMES.get(element_type, "")
    else:
        name = np.dtype(element_type).name
    if name not in _ONNX_NUMBERS:
        raise unsupported(f"tensors of the element type {element_type}")
    return _arrays.numpy_dtype(_arrays.native_dtype(name))


def array_at(address: int, element_type: ElementType, shape: Sequence[int]) -> NDArray[Any]:
    """The memory at an address, which the program must keep alive."""
    dtype = dtype_of(element_type)
    if any(size < 0 for size in shape):
        raise InvalidValue(f"Falconet: the shape {list(shape)} has a negative size")
    size = math.prod(shape) * dtype.itemsize
    if size == 0:
        return np.empty(shape, dtype)
    if not address:
        raise InvalidValue(f"Falconet: a tensor of shape {list(shape)} cannot lie at address 0")
    return np.asarray(_Memory(address, size)).view(dtype).reshape(shape)


class _Memory:
    """Bytes at an address. A ctypes array would make, and keep, a new class for each size."""

    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size,),
            "data": (address, False),
        }
