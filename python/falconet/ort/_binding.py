"""Inputs and outputs that are bound to a session once, for any number of runs."""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from falconet._tensor import Tensor
from falconet.ort._errors import InvalidValue, RuntimeException
from falconet.ort._memory import require_host
from falconet.ort._values import ElementType, OrtValue, array_at

if TYPE_CHECKING:
    from falconet.ort._session import InferenceSession


class IOBinding:
    """Bound memory is read and written where it lies, so it must outlive the runs."""

    def __init__(self, session: "InferenceSession") -> None:
        self._offered = {"input": session._inputs, "output": session._outputs}
        self._inputs: dict[str, Any] = {}
        self._destinations: dict[str, NDArray[Any] | None] = {}  # None: each run makes a new one.
        self._outputs: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        """Binds an array."""
        self._inputs[self._known("input", name)] = arr_on_cpu

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """Binds the dense tensor at an address."""
        require_host(device_type)
        self.bind_cpu_input(name, array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        """Binds a value."""
        self._inputs[self._known("input", name)] = ortvalue._contents

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Asks for an output: in the dense tensor at an address, or without one in new memory."""
        require_host(device_type)
        if buffer_ptr is None:
            self._destinations[self._known("output", name)] = None
            self._outputs[name] = OrtValue(None)
        elif element_type is None or shape is None:
            raise InvalidValue(f"Falconet: output {name!r} needs a type and a shape for its buffer")
        else:
            self.bind_ortvalue_output(name, OrtValue(array_at(buffer_ptr, element_type, shape)))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Asks for an output in a tensor, which must have its type and shape."""
        self._destinations[self._known("output", name)] = ortvalue.numpy()
        self._outputs[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        """The outputs of the latest run, in the order that they were first bound."""
        return list(self._outputs.values())

    def get_outputs_as_ortvaluevector(self) -> list[OrtValue]:
        """The same."""
        return self.get_outputs()

    def copy_outputs_to_cpu(self) -> list[Any]:
        """Copies of those outputs, as `run` would give them."""
        return [copy.deepcopy(value._contents) for value in self._outputs.values()]

    def clear_binding_inputs(self) -> None:
        """Forgets the inputs."""
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        """Forgets the outputs."""
        self._destinations.clear()
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """Does nothing: inputs are read during the run."""

    def synchronize_outputs(self) -> None:
        """Does nothing: outputs are complete when the run returns."""

    def _known(self, role: str, name: str) -> str:
        if name not in self._offered[role]:
            raise RuntimeException(f"Falconet: the model has no {role} named {name!r}")
        return name

    def _copy_overlapped_inputs(self) -> dict[str, NDArray[Any]]:
        written = [array for array in self._destinations.values() if array is not None]
        return {
            name: read.copy()
            for name, read in self._inputs.items()
            if isinstance(read, np.ndarray) and any(np.may_share_memory(read, w) for w in written)
        }

    def _take(self, results: dict[str, Any]) -> None:
        for name, destination in self._destinations.items():
            result = results[name]
            if destination is None:
                self._outputs[name] = OrtValue(result)
            elif result is None or (result.shape, result.dtype) != (
                destination.shape,
                destination.dtype,
            ):
                found = "an empty optional" if result is None else _type_of(result)
                raise RuntimeException(
                    f"Falconet: output {name!r} is {found}, "
                    f"but the tensor bound to it is {_type_of(destination)}"
                )


def _type_of(tensor: Tensor | NDArray[Any]) -> str:
    return f"{tensor.dtype} {list(tensor.shape)}"
