"""Random graphs give one answer: optimised on the CPU, as plain loops, and in ONNX Runtime.

FALCONET_GRAPHS=FIRST:END picks the seeds.
"""

import os

import pytest

import falconet
from random_graphs import RandomGraph
from single_node import DEVICES, assert_same, open_device, open_onnxruntime

SEEDS = range(*map(int, os.environ.get("FALCONET_GRAPHS", "0:400").split(":")))
ISAS = falconet.Device.available_isas()


@pytest.mark.parametrize("seed", SEEDS)
def test_engines_agree(seed):
    graph = RandomGraph(seed)
    source = graph.model.SerializeToString()
    expected = falconet.Session(source, device="reference").run(graph.feeds)

    cpu = falconet.Device("cpu", max_isa=ISAS[seed % len(ISAS)])
    device = cpu if DEVICES[0] == "cpu" else open_device(DEVICES[seed % len(DEVICES)])
    session = falconet.Session(source, device=device, threads=1 + seed // len(ISAS) % 3)
    # The second run finds the first one's leavings in the working memory.
    runs = [session.run(graph.feeds).values() for _ in range(2)]
    for outputs in (*runs, open_onnxruntime(source).run(None, graph.feeds)):
        for actual, name in zip(outputs, graph.outputs, strict=True):
            assert actual.shape == graph.shapes[name]
            assert_same(actual, expected[name])
