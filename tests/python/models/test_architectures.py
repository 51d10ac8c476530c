"""Networks of many families, from both exporters, agree with PyTorch and ONNX Runtime.

`bench/export --architectures` makes them. FALCONET_ARCHITECTURES names another folder.
"""

import os
from pathlib import Path

import numpy as np
import pytest

import falconet
from bench import accuracy, catalog
from single_node import DEVICES, open_device, open_onnxruntime

FOLDER = Path(os.environ.get("FALCONET_ARCHITECTURES", catalog.ARCHITECTURES_FOLDER))
MODELS = sorted(FOLDER.glob("*.onnx"))
pytestmark = pytest.mark.skipif(not MODELS, reason="`scripts/test full` exports the architectures")


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_one_session_agrees_at_every_size(path):
    session = falconet.Session(path, device=open_device(DEVICES[0]))
    oracle = open_onnxruntime(str(path))
    samples = sorted(FOLDER.glob(f"{path.stem}.[0-9].npz"))
    assert samples
    for sample in samples:
        feeds = dict(np.load(sample))
        expected = oracle.run(None, feeds)
        assert all(output.size > 0 for output in expected)
        actual = list(session.run(feeds).values())
        assert accuracy.worst_error(actual, expected) <= accuracy.F32_BOUND
        original = list(np.load(sample.with_suffix(".pytorch.npz")).values())
        assert accuracy.worst_error(actual, original) <= accuracy.F32_BOUND
