"""A published sentence encoder: as exported, quantized, and after ONNX Runtime's optimizer."""

import numpy as np
import onnx
import onnxruntime
import pytest

import falconet
from bench import hub
from single_node import open_onnxruntime

SENTENCES = ["a bird flies over the hill", "an eagle is in the sky", "the bank raised its rates"]


def random_text(batch, length):
    ids = np.random.default_rng(length).integers(1000, 20_000, (batch, length))
    mask = np.ones_like(ids)
    mask[1:, length // 2 :] = 0
    return ids, mask, np.zeros_like(ids)


def test_one_session_matches_onnxruntime_at_several_lengths(fetch, checked):
    encode = checked(fetch(hub.MINILM, "onnx/model.onnx"))
    for batch, length in [(1, 1), (1, 7), (3, 32), (1, 129), (1, 7)]:
        assert encode(*random_text(batch, length))[0].shape == (batch, length, 384)


def test_a_new_length_packs_no_weights(fetch):
    session = falconet.Session(fetch(hub.MINILM, "onnx/model.onnx"))
    counts = set()
    for length in (20, 3, 50, 120):
        session.run(
            dict(zip((x.name for x in session.inputs), random_text(1, length), strict=True))
        )
        counts.add(session.report().weights_packed)
    assert len(counts) == 1


def test_the_file_that_onnxruntime_optimized_matches(fetch, checked, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path := tmp_path / "optimized.onnx")
    onnxruntime.InferenceSession(fetch(hub.MINILM, "onnx/model.onnx"), options)
    assert any(node.domain == "com.microsoft" for node in onnx.load(path).graph.node)
    assert checked(path)(*random_text(2, 12))[0].shape == (2, 12, 384)


def embed(run, fetch):
    words = fetch(hub.MINILM, "vocab.txt").read_text().splitlines()
    vectors = []
    for sentence in SENTENCES:
        ids = np.int64([[words.index(word) for word in f"[CLS] {sentence} [SEP]".split()]])
        feeds = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vectors.append(run(feeds)[0].mean(axis=0))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def falconet_runner(path):
    session = falconet.Session(path)
    return lambda feeds: session.run(feeds)["last_hidden_state"]


@pytest.mark.parametrize("file", ["onnx/model.onnx", "onnx/model_quantized.onnx"])
def test_related_sentences_are_closer(fetch, file):
    bird, eagle, bank = embed(falconet_runner(fetch(hub.MINILM, file)), fetch)
    assert bird @ eagle > bird @ bank + 0.3


def test_the_quantized_file_stays_as_near_its_float_model_as_in_onnxruntime(fetch):
    exact = embed(falconet_runner(fetch(hub.MINILM, "onnx/model.onnx")), fetch)
    path = fetch(hub.MINILM, "onnx/model_quantized.onnx")
    oracle = open_onnxruntime(str(path))
    theirs = embed(lambda feeds: oracle.run(None, feeds)[0], fetch)
    ours = embed(falconet_runner(path), fetch)
    assert np.linalg.norm(ours - exact) <= 1.5 * np.linalg.norm(theirs - exact)
