"""A pytest plugin that saves the small models, arrays and records of the tests, as fuzzing seeds.

They go to a folder for each target under FALCONET_SEEDS.
"""

import hashlib
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import falconet

LARGEST_SEED = 16384
TARGETS_BY_SUFFIX = {".json": "record", ".npy": "npy", ".onnx": "onnx"}


def save(target, seed):
    if len(seed) <= LARGEST_SEED:
        folder = Path(os.environ["FALCONET_SEEDS"], target)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def as_fed(source, feeds, fed_count):
    """With the shapes of the feeds, of which all but the first few become constants.

    The fuzzer makes up inputs from their shapes, but it changes constants.
    """
    model = onnx.ModelProto.FromString(source)
    for number, declared in enumerate(list(model.graph.input)):
        if not isinstance(array := feeds.get(declared.name), np.ndarray):
            continue
        element = declared.type.tensor_type.elem_type
        declared.type.CopyFrom(helper.make_tensor_type_proto(element, array.shape))
        if number >= fed_count:
            model.graph.initializer.append(numpy_helper.from_array(array, declared.name))
            model.graph.input.remove(declared)
    return model.SerializeToString()


@pytest.fixture(autouse=True)
def _save_seeds(monkeypatch, request):
    open_model, run = falconet.Model.__init__, falconet.Session.run

    def save_and_open(model, source, **options):
        model.seed = source if isinstance(source, bytes) and len(source) <= LARGEST_SEED else None
        is_tflite = model.seed and model.seed[4:8] == b"TFL3"
        try:
            open_model(model, source, **options)
        except falconet.Error:
            save("tflite" if is_tflite else "onnx", model.seed or b"")
            raise
        if is_tflite:
            save("tflite", model.seed)
            model.seed = None

    def save_and_run(session, feeds, **options):
        if session.model.seed:
            for fed_count in (1, len(feeds)):
                save("onnx", as_fed(session.model.seed, feeds, fed_count))
        return run(session, feeds, **options)

    monkeypatch.setattr(falconet.Model, "__init__", save_and_open)
    monkeypatch.setattr(falconet.Session, "run", save_and_run)
    folder = request.getfixturevalue("tmp_path") if "tmp_path" in request.fixturenames else None
    yield
    for path in folder.rglob("*") if folder else ():
        if path.suffix in TARGETS_BY_SUFFIX and path.is_file():
            save(TARGETS_BY_SUFFIX[path.suffix], path.read_bytes())
