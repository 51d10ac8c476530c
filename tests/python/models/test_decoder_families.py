"""Small random models of many families, from ONNX Runtime GenAI's builder, agree with ONNX Runtime.

`bench/export --families` makes them. FALCONET_FAMILIES names another folder.
"""

import os
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pytest

import falconet
import falconet.ort
from bench import accuracy, catalog
from bench.decoders.plain_run import PlainDecoder
from single_node import DEVICES, open_device, open_onnxruntime

FOLDER = Path(os.environ.get("FALCONET_FAMILIES", catalog.FAMILIES_FOLDER))
MODELS = sorted(path.parent for path in FOLDER.glob("*-*/model.onnx"))
pytestmark = pytest.mark.skipif(not MODELS, reason="`scripts/test models` exports the families")

# The text outgrows every sliding window, and Phi's short rotary tables.
TEXT = np.random.default_rng(0).integers(3, 384, 70).tolist()
PIECES = [piece.tolist() for piece in np.split(TEXT, [19, 20, 21, 28, 29, 54, 55, 69])]
SHORT_TEXT = TEXT[:40]


class Family:
    """A model without its `accuracy_level`, so that every engine multiplies in floats."""

    def __init__(self, folder):
        self.folder = folder
        model = onnx.load(folder / "model.onnx")
        for attribute in (each for node in model.graph.node for each in node.attribute):
            if attribute.name == "accuracy_level":
                attribute.i = 0
        self.exact = model.SerializeToString()
        # Its fast kernel for 8-bit experts rounds activations at every level.
        with mock.patch.dict(os.environ, ORT_QMOE_CPU_QNBIT_GEMM="0"):
            self.oracle = open_onnxruntime(self.exact)

    def logits(self, text):
        """ONNX Runtime's, from one run on the whole text."""
        return PlainDecoder(self.oracle, self.folder).read(text)["logits"][0]


@pytest.fixture(scope="module", params=MODELS, ids=lambda folder: folder.name)
def family(request):
    return Family(request.param)


def open_generator(model):
    return falconet.Generator(model, prefill_chunk=16, device=open_device(DEVICES[0]))


def assert_close(actual, expected):
    assert accuracy.relative_error(actual, expected) <= accuracy.F32_BOUND


def test_plain_runs_give_the_same_logits_and_state(family):
    session = falconet.ort.InferenceSession(family.exact)
    ours, theirs = (PlainDecoder(each, family.folder) for each in (session, family.oracle))
    for piece in PIECES:
        actual, expected = ours.read(piece), theirs.read(piece)
        for name, output in expected.items():
            assert_close(actual[name], output)


def test_a_generator_reads_pieces_as_if_they_were_one_text(family):
    generator = open_generator(family.exact)
    for piece in PIECES:
        assert_close(generator.append(piece), family.logits(generator.tokens)[-1])


def test_a_generator_continues_from_where_it_is_rewound_to(family):
    generator = open_generator(family.exact)
    generator.append(TEXT)
    for count in 3, 30, 35:
        generator.rewind(count)
        assert_close(generator.append([7, 8]), family.logits(generator.tokens)[-1])


def test_greedy_tokens_are_the_likeliest(family):
    generator = open_generator(family.exact)
    reply = list(generator.generate(SHORT_TEXT, max_tokens=12))
    assert len(reply) == 12
    for count, token in enumerate(reply):
        logits = family.logits(SHORT_TEXT + reply[:count])[-1]
        assert logits[token] == pytest.approx(logits.max(), rel=1e-4)


def test_the_file_as_built_is_as_accurate_as_in_onnxruntime(family):
    """Each engine may round activations to 8 bits, and in its own way."""
    as_built = open_onnxruntime(str(family.folder / "model.onnx"))
    theirs = PlainDecoder(as_built, family.folder).read(SHORT_TEXT)["logits"][0]
    ours = open_generator(family.folder).append(SHORT_TEXT, all_logits=True)[-len(theirs) :]
    exact = family.logits(SHORT_TEXT)

    def typical_error(logits):
        """The median, since a rounding may send a token to another expert."""
        return np.median(accuracy.errors(logits, exact))

    allowed = max(accuracy.F32_BOUND, accuracy.INT8_ALLOWANCE * typical_error(theirs))
    assert typical_error(ours) <= allowed
