"""KV caches that are updated in place: by a caller's binding, by state, and by a Generator."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

import decoders
import falconet
import sample_models as samples
from decoders import HEAD_SIZE, HEADS, PASTS, PRESENTS
from sample_models import node, value

TEXT = [token * 7 % decoders.VOCABULARY for token in range(40)]


def feeds_for(session, start, end):
    feeds = {
        "input_ids": np.int64([TEXT[start:end]]),
        "attention_mask": np.ones((1, end), np.int64),
        "position_ids": np.arange(start, end)[None],
    }
    return {each.name: feeds[each.name] for each in session.inputs if each.name in feeds}


def as_tensors(arrays):
    return {name: falconet.Tensor(array) for name, array in arrays.items()}


def test_one_tensor_as_past_and_present_is_updated_in_place():
    model = decoders.genai()
    session = falconet.Session(model.SerializeToString())
    caches = [np.full((1, HEADS, 32, HEAD_SIZE), np.nan, np.float32) for _ in PASTS]
    for start, end in (0, 11), (11, 12), (12, 15), (9, 10):
        logits = np.empty((1, end - start, decoders.VOCABULARY), np.float32)
        session.run(
            feeds_for(session, start, end) | dict(zip(PASTS, caches, strict=True)),
            out=as_tensors({"logits": logits} | dict(zip(PRESENTS, caches, strict=True))),
        )
        expected = decoders.Oracle(model).logits(TEXT[:end])
        np.testing.assert_allclose(logits[0, -1], expected, atol=1e-4)
    assert np.isfinite(caches[0][:, :, :15]).all()
    assert np.isnan(caches[0][:, :, 15:]).all()


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_tokens_share_plans_while_the_callers_cache_has_rows_to_spare(device):
    model, text = decoders.genai(), TEXT * 4
    session, oracle = (
        falconet.Session(model.SerializeToString(), device=device),
        decoders.Oracle(model),
    )
    caches = [np.full((1, HEADS, len(text), HEAD_SIZE), np.nan, np.float32) for _ in PASTS]
    for end, token in enumerate(text, 1):
        feeds = {"input_ids": np.int64([[token]]), "attention_mask": np.ones((1, end), np.int64)}
        logits = session.run(
            feeds | dict(zip(PASTS, caches, strict=True)),
            out=as_tensors(dict(zip(PRESENTS, caches, strict=True))),
        )["logits"]
        np.testing.assert_allclose(logits[0, -1], oracle.logits(text[:end]), atol=1e-3)
    assert session.report().plans_made == 2  # For up to 128 tokens, and for the rest.


@pytest.mark.parametrize("way", ["output", "reader", "extra"])
def test_a_model_that_shows_the_length_of_its_mask_is_given_the_mask_as_it_is(way):
    model, name = decoders.genai(), "copy" if way == "reader" else "length"
    model.graph.node.append(node("Identity", ["length" if way == "reader" else "one"], "copy"))
    if way != "extra":
        model.graph.output.append(value(name, [1], TensorProto.INT64))
    extra = [name] if way == "extra" else []
    session = falconet.Session(model.SerializeToString(), extra_outputs=extra)
    caches = {past: np.zeros((1, HEADS, 32, HEAD_SIZE), np.float32) for past in PASTS}
    assert session.run(feeds_for(session, 0, 11) | caches)[name] == [11]


def test_a_past_that_others_read_keeps_its_values_until_the_run_ends():
    nodes = [
        node("Add", ["past_a", "x"], "present_a"),
        node("Identity", ["past_a"], "present_b"),
        node("Mul", ["past_a", "past_b"], "product"),
    ]
    inputs = [value(name, [3]) for name in ("x", "past_a", "past_b")]
    outputs = [value(name, [3]) for name in ("present_a", "present_b", "product")]
    session = falconet.Session(samples.model(nodes, inputs, outputs).SerializeToString())
    a, b, product = np.float32([1, 2, 3]), np.float32([4, 5, 6]), np.empty(3, np.float32)
    feeds = {"x": np.float32([10, 10, 10]), "past_a": a, "past_b": b}
    session.run(feeds, out=as_tensors({"present_a": a, "present_b": b, "product": product}))
    assert [each.tolist() for each in (a, b, product)] == [[11, 12, 13], [1, 2, 3], [4, 10, 18]]
    with pytest.raises(falconet.Error, match='"present_b" overlaps input "past_a"'):
        session.run(feeds, out=as_tensors({"present_b": a}))


@pytest.mark.parametrize("form", [decoders.optimum, decoders.genai])
def test_state_holds_a_growing_cache_once_and_shows_it_as_the_model_declares_it(form):
    session = falconet.Session(form().SerializeToString(), state="auto")
    session.run(feeds_for(session, 0, 4))
    for end in range(5, 32):
        logits = session.run(feeds_for(session, end - 1, end))["logits"]
    np.testing.assert_allclose(logits[0, -1], decoders.Oracle(form()).logits(TEXT[:31]), atol=1e-3)
    assert session.report().state_bytes == 2 * HEADS * 32 * HEAD_SIZE * 4

    empty = {name: np.zeros((1, HEADS, 0, HEAD_SIZE), np.float32) for name in PASTS}
    oracle = onnxruntime.InferenceSession(form().SerializeToString())
    expected = oracle.run(PRESENTS, feeds_for(session, 0, 31) | empty)
    saved = session.get_state()
    np.testing.assert_allclose([saved[name] for name in PASTS], expected, atol=1e-4)

    with pytest.raises(falconet.Error):
        session.run(feeds_for(session, 31, 32) | {"input_ids": np.int64([[999]])})
    np.testing.assert_array_equal(session.get_state()[PASTS[0]], saved[PASTS[0]])
    session.set_state({name: cache[:, :, :20] for name, cache in saved.items()})
    logits = session.run(feeds_for(session, 20, 22))["logits"]
    np.testing.assert_allclose(logits[0, -1], decoders.Oracle(form()).logits(TEXT[:22]), atol=1e-3)


@pytest.mark.parametrize(("start", "end"), [(9, 12), (6, 12), (0, 12), (3, 5)])
def test_a_run_that_fails_after_attention_leaves_the_cache_as_it_was(start, end):
    model = decoders.genai()
    model.graph.node.append(node("Gather", ["logits", "chosen"], "choice", axis=2))
    model.graph.input.append(value("chosen", [], TensorProto.INT64))
    model.graph.output.append(value("choice", None))
    session = falconet.Session(model.SerializeToString(), state="auto")
    for span in (0, 8), (8, 9):  # The cache then has room for sixteen rows.
        session.run(feeds_for(session, *span) | {"chosen": np.array(0)})
    saved = session.get_state()

    feeds = feeds_for(session, start, end)
    feeds["input_ids"][:] = 1
    with pytest.raises(falconet.Error, match="choice"):
        session.run(feeds | {"chosen": np.array(999)})
    np.testing.assert_equal(session.get_state(), saved)


@pytest.mark.parametrize(
    ("form", "shares_plans"),
    [(decoders.genai, True), (decoders.masked, True), (decoders.optimum, False)],
)
def test_a_reply_is_right_across_doublings_and_tokens_share_plans_where_they_can(
    form, shares_plans
):
    generator = falconet.Generator(form().SerializeToString(), threads=1)
    oracle = decoders.Oracle(form())
    generator.append(TEXT * 6)
    for count in 30, 250:
        generator.append([1])
        for token in range(count):
            logits = generator.append([token % decoders.VOCABULARY])
        np.testing.assert_allclose(logits, oracle.logits(generator.tokens), atol=2e-3)
    # The last few tokens cannot be padded, since the next capacity is past the model's tables.
    assert (generator.report().plans_made < 20) == shares_plans
    generator.rewind(400)
    for token in 1, 2, 3:
        logits = generator.append([token])
    np.testing.assert_allclose(logits, oracle.logits(generator.tokens), atol=2e-3)


@pytest.mark.parametrize("queries", [1, 20])
def test_a_float16_cache_is_not_widened(queries):
    names = "queries", "keys", "values", "past_key", "past_value"
    attention = helper.make_node(
        "Attention", [*names[:3], "", *names[3:]], ["y", "present_key", "present_value"]
    )
    shapes = [(1, 2, queries, 16)] * 3 + [(1, 2, 4000, 16)] * 2
    inputs = [value(*each, TensorProto.FLOAT16) for each in zip(names, shapes, strict=True)]
    outputs = [value(name, None, TensorProto.FLOAT16) for name in attention.output]
    model = samples.model([attention], inputs, outputs)
    model.opset_import[0].version = 23
    random = np.random.default_rng(0)
    feeds = {n: np.float16(random.standard_normal(s)) for n, s in zip(names, shapes, strict=True)}
    session = falconet.Session(model.SerializeToString(), threads=1)
    keys, values = (
        np.float32(np.concatenate([feeds[f"past_{part}"], feeds[f"{part}s"]], 2))
        for part in ("key", "value")
    )
    weights = np.exp(np.float32(feeds["queries"]) @ keys.swapaxes(2, 3) / 4)
    expected = weights @ values / weights.sum(-1, keepdims=True)
    np.testing.assert_allclose(session.run(feeds)["y"], expected, atol=1e-4)
    assert session.report().working_bytes < feeds["past_key"].nbytes
