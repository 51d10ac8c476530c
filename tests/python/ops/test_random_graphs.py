"""Random graphs give one answer: optimized on the CPU, as plain loops, and in ONNX Runtime.

FALCONET_GRAPHS=FIRST:END picks the seeds.
"""

import os

import numpy as np
import pytest

import falconet
from oracle import expectations_for
from random_graphs import EdgeCaseGraph, RandomGraph
from single_node import DEVICES, assert_same, open_device, open_onnxruntime

SEEDS = range(*map(int, os.environ.get("FALCONET_GRAPHS", "0:400").split(":")))
ISAS = falconet.Device.available_isas()


def open_session(source, seed):
    """The seeds take turns through the devices, or the instruction sets, and the threads."""
    cpu = falconet.Device("cpu", max_isa=ISAS[seed % len(ISAS)])
    device = cpu if DEVICES[0] == "cpu" else open_device(DEVICES[seed % len(DEVICES)])
    return falconet.Session(source, device=device, threads=1 + seed // len(ISAS) % 3)


@pytest.mark.parametrize("seed", SEEDS)
def test_engines_agree(seed):
    graph = RandomGraph(seed)
    source = graph.model.SerializeToString()
    expected = falconet.Session(source, device="reference").run(graph.feeds)
    session = open_session(source, seed)
    # The second run finds the first one's stale data in the working memory.
    runs = [session.run(graph.feeds).values() for _ in range(2)]
    for outputs in (*runs, open_onnxruntime(source).run(None, graph.feeds)):
        for actual, name in zip(outputs, graph.outputs, strict=True):
            assert actual.shape == graph.shapes[name]
            assert_same(actual, expected[name])


@pytest.mark.parametrize("seed", SEEDS)
def test_edge_case_graphs_give_what_onnxruntime_gives(seed):
    graph = EdgeCaseGraph(seed)
    source = graph.model.SerializeToString()
    expectations = expectations_for(graph)
    for session in (falconet.Session(source, device="reference"), open_session(source, seed)):
        for name, actual in session.run(graph.feeds).items():
            expectations[name].check(actual)


def test_the_oracle_checks_most_elements():
    expectations = [
        expectation
        for seed in range(100)
        for expectation in expectations_for(EdgeCaseGraph(seed)).values()
    ]
    assert np.mean([expectation.is_checked.mean() for expectation in expectations]) > 0.9
