"""Published files, and those that onnx2tf makes of the benchmark networks, against LiteRT."""

import copy
import os
from pathlib import Path

import pytest
from ai_edge_litert import schema_py_generated as schema

from bench import accuracy, catalog, tflite_race
from pretrained import pretrained
from tflite_files import assert_within_a_step, pack, run_falconet, run_litert

FOLDER = Path(os.environ.get("FALCONET_MODELS", catalog.DEFAULT_FOLDER))
NAMES = [*tflite_race.PUBLISHED, *catalog.TFLITE]


def load(name):
    """The file's bytes, and inputs for it."""
    path = tflite_race.path_of(name, FOLDER)
    if name in tflite_race.PUBLISHED:
        pretrained("tflite")
    elif not path.exists():
        pytest.skip(f"{path} is absent: run bench/export, and then bench/export --tflite")
    return path.read_bytes(), list(tflite_race.feeds_for(path).values())


@pytest.mark.parametrize("name", [name for name in NAMES if not name.endswith("_int8")])
def test_a_float_model_agrees(name):
    content, feeds = load(name)
    expected, _ = run_litert(content, feeds, xnnpack=True)
    breaks = catalog.NETWORKS[name].row_breaks if name in catalog.NETWORKS else ()
    assert accuracy.worst_error(run_falconet(content, feeds), expected, breaks) < 1e-3


@pytest.mark.parametrize("name", [name for name in NAMES if name.endswith("_int8")])
def test_each_int8_operator_is_within_a_step_given_litert_s_inputs(name):
    content, feeds = load(name)
    _, interpreter = run_litert(content, feeds, keep_tensors=True)
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    model.signatureDefs = None
    graph = model.subgraphs[0]
    # Each result becomes an input, and its operator writes to a copy of it.
    results = [int(tensor) for operator in graph.operators for tensor in operator.outputs]
    graph.inputs, graph.outputs = [*graph.inputs, *results], []
    for operator in graph.operators:
        first = len(graph.tensors)
        graph.tensors += [copy.copy(graph.tensors[tensor]) for tensor in operator.outputs]
        operator.outputs = list(range(first, len(graph.tensors)))
        graph.outputs += operator.outputs

    expected = [interpreter.get_tensor(tensor) for tensor in results]
    for actual, wanted in zip(run_falconet(pack(model), feeds + expected), expected, strict=True):
        assert_within_a_step(actual, wanted)
