"""Opening a model, and writing it again, as a session's options ask."""

import os
import warnings
from pathlib import Path

from falconet._errors import Error
from falconet._model import Model, ModelSource
from falconet.ort._options import SessionOptions

_FOLDER_ENTRY = "session.model_external_initializers_file_folder_path"


def open_model(source: ModelSource, options: SessionOptions) -> Model:
    given = {os.path.normpath(name): data for name, data in options._external_data.items()}
    if isinstance(source, str | os.PathLike):
        if not given:
            return Model(source)
        folder: Path | None = Path(source).parent
    else:
        named = options._entries.get(_FOLDER_ENTRY)
        folder = None if named is None else Path(named)

    def external_data(location: str) -> bytes:
        if (data := given.get(os.path.normpath(location))) is not None:
            return data
        if folder is None:
            raise Error(
                f"a model in memory needs {location!r}; name its folder in {_FOLDER_ENTRY!r}", "io"
            )
        return _read_inside(folder.resolve(), location)

    return Model(source, external_data=external_data)


def save_model(model: Model, path: str) -> None:
    """Programs ask for an optimized model in order to open it later, and this one serves."""
    contents, external_data = model._native.contents()
    if external_data:
        warnings.warn(
            f"falconet.ort does not write {path}, since the model has external data", stacklevel=3
        )
        return
    try:
        Path(path).write_bytes(contents)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}", "io") from error


def _read_inside(folder: Path, location: str) -> bytes:
    """The model is not trusted, so a location may not lead out of the folder, even by a link."""
    try:
        file = (folder / location).resolve()
        if not file.is_relative_to(folder):
            raise Error(f"the external data {location!r} is outside {folder}", "invalid_model")
        return file.read_bytes()
    except (OSError, ValueError) as error:
        raise Error(f"cannot read the external data {location!r}: {error}", "io") from error
