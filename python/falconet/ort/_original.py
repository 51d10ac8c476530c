"""Keeps ONNX Runtime's offline tools working on ONNX Runtime, once Falconet has taken its name.

The tools, such as `onnxruntime.quantization`, need its optimizer and its native helpers. They keep
their names, but their own imports of `onnxruntime` and `onnxruntime.capi` lead to the original
package, which is loaded under another name.
"""

import builtins
import importlib.abc
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType

NAME = "onnxruntime"
_OTHER_NAME = "_original_onnxruntime"


def set_aside(replacement: ModuleType) -> None:
    """Renames the core of an ONNX Runtime that has been imported already. It cannot load twice."""
    original = sys.modules.get(NAME)
    if original is None or not hasattr(original, "capi") or original is replacement:
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == NAME]:
        part = name.removeprefix(NAME)
        if _is_core(name):
            sys.modules[_OTHER_NAME + part] = sys.modules.pop(name)
        elif part.count(".") == 1 and not hasattr(replacement, part[1:]):
            setattr(replacement, part[1:], sys.modules[name])


class OriginalFinder(importlib.abc.MetaPathFinder):
    """Finds, in ONNX Runtime's own folder, the submodules that are not in Falconet's."""

    def __init__(self, replacement: Path, search_path: Sequence[str]) -> None:
        self._replacement = replacement
        found = PathFinder.find_spec(NAME, search_path)
        self._original = Path(found.origin).parent if found and found.origin else None

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        top, *parts = fullname.split(".")
        if self._original is None or top not in {NAME, _OTHER_NAME}:
            return None
        if not parts:
            spec = spec_from_file_location(fullname, self._original / "__init__.py")
        elif top == NAME and _find_in(self._replacement, fullname):
            return None
        else:
            spec = _find_in(self._original, fullname)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _RedirectingLoader(fullname, spec.loader.path)
        return spec


class _RedirectingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import_original}
        super().exec_module(module)


def _import_original(
    name: str,
    globals: Mapping[str, object] | None = None,
    locals: Mapping[str, object] | None = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> ModuleType:
    if level == 0 and _is_core(name):
        name = _OTHER_NAME + name.removeprefix(NAME)
    return builtins.__import__(name, globals, locals, fromlist, level)


def _is_core(name: str) -> bool:
    return name.split(".")[:2] in ([NAME], [NAME, "capi"])


def _find_in(package: Path, fullname: str) -> ModuleSpec | None:
    folder = package.joinpath(*fullname.split(".")[1:-1])
    return PathFinder.find_spec(fullname, [str(folder)])
