"""Generator, against the tokens that ONNX Runtime gives without a cache."""

import json
import pickle

import numpy as np
import pytest

import decoders
import falconet
import sample_models as samples

PROMPT = [3, 14, 15, 9, 26, 5, 35]
FORMS = "optimum", "masked", "merged", "genai", "sliding", "pruned", "hybrid"


def open_generator(model, **options):
    return falconet.Generator(model.SerializeToString(), threads=1, **options)


def reply(generator, prompt, count, **options):
    return list(generator.generate(prompt, max_tokens=count, **options))


@pytest.fixture(params=FORMS)
def pair(request):
    """A generator of each form, and its oracle."""
    model = getattr(decoders, request.param)()
    plain = decoders.genai(local_window_size=decoders.WINDOW)
    oracle = decoders.Oracle(plain if request.param == "sliding" else model)
    return open_generator(model, prefill_chunk=decoders.WINDOW), oracle


@pytest.fixture
def generator():
    return open_generator(decoders.genai())


@pytest.fixture(scope="module")
def expected():
    """Its greedy reply to the prompt."""
    return decoders.Oracle(decoders.genai()).reply(PROMPT, 12)


def test_greedy_tokens_are_onnx_runtimes_over_two_turns(pair):
    generator, oracle = pair
    first = reply(generator, PROMPT, 12)
    assert first == oracle.reply(PROMPT, 12)
    text = [*PROMPT, *first, 1, 2, 3]
    assert reply(generator, np.array([1, 2, 3]), 6) == oracle.reply(text, 6)


def test_append_gives_the_logits_of_the_last_token_or_of_all(pair):
    generator, oracle = pair
    text = PROMPT + list(range(20, 29))
    expected = [oracle.logits(text[:end]) for end in range(len(PROMPT), len(text) + 1)]
    np.testing.assert_allclose(generator.append(PROMPT), expected[0], atol=1e-3)
    scores = generator.append(text[len(PROMPT) :], all_logits=True)
    np.testing.assert_allclose(scores, expected[1:], atol=1e-3)


# The first two lengths equal a sliding cache's capacity, and the open head size.
@pytest.mark.parametrize("length", [decoders.WINDOW, decoders.HEAD_SIZE, 20])
def test_rewind_forgets_the_last_tokens(pair, length):
    generator, oracle = pair
    text = list(range(1, length + 1))
    generator.append(text)
    generator.rewind(3)
    assert generator.tokens == text[:-3]
    assert reply(generator, [], 4) == oracle.reply(text[:-3], 4)
    generator.reset()
    assert reply(generator, [7], 3) == oracle.reply([7], 3)


def test_a_text_that_outgrows_the_short_rotary_tables_is_read_with_the_long_ones():
    model = decoders.long_rope()
    generator, oracle = open_generator(model, prefill_chunk=4), decoders.Oracle(model)
    for piece in PROMPT, PROMPT, [1], [2], [3]:
        np.testing.assert_allclose(
            generator.append(piece), oracle.logits(generator.tokens), atol=1e-3
        )
    generator.rewind(len(generator.tokens) - decoders.SHORT_LENGTH)
    np.testing.assert_allclose(generator.append([]), oracle.logits(generator.tokens), atol=1e-3)


def test_tokens_share_plans_where_every_cache_slides():
    generator = open_generator(decoders.sliding())
    reply(generator, PROMPT, 3)
    plans = generator.report().plans_made
    reply(generator, [], 30)
    assert generator.report().plans_made == plans


def test_a_reply_that_is_dropped_half_way_can_be_continued(generator, expected):
    tokens = generator.generate(PROMPT)
    assert [next(tokens), next(tokens)] == expected[:2]
    assert generator.tokens == PROMPT + expected[:2]
    assert reply(generator, [], 3) == expected[2:5]


def test_no_tokens_are_asked_for_to_only_read_a_prompt(generator, expected):
    assert reply(generator, PROMPT, 0) == []
    assert reply(generator, [], 3) == expected[:3]


def test_sampling_follows_its_seed_and_its_options(generator, expected):
    def sample(**options):
        return reply(generator.clone(), PROMPT, 12, **{"temperature": 5.0} | options)

    assert sample(seed=1) == sample(seed=1) != sample(seed=2**64 - 1)
    assert sample() != sample()
    assert sample(top_k=1) == sample(top_p=0.0) == expected


def test_the_repetition_penalty_is_transformers(generator):
    oracle, text = decoders.Oracle(decoders.genai()), list(PROMPT)
    for _ in range(12):
        logits = oracle.logits(text)
        logits[text] = np.where(logits[text] > 0, logits[text] / 3, logits[text] * 3)
        text.append(int(logits.argmax()))
    assert PROMPT + reply(generator, PROMPT, 12, repetition_penalty=3) == text


def test_a_cancelled_reply_keeps_what_was_yielded(generator, expected):
    token = falconet.CancelToken()
    tokens = generator.generate(PROMPT, cancel=token)
    next(tokens)
    token.cancel()
    with pytest.raises(falconet.Error, match="cancelled"):
        next(tokens)
    with pytest.raises(falconet.Timeout, match="after 0"):
        reply(generator, [1, 2], 5, timeout=0)
    assert reply(generator, [], 3) == expected[1:4]


def test_a_full_context_is_an_error_after_the_tokens_that_fit(expected):
    generator = open_generator(decoders.genai(), max_context=len(PROMPT) + 2)
    with pytest.raises(falconet.Error, match="context is full") as caught:
        reply(generator, PROMPT, 3)
    assert caught.value.code == "past_limit"
    assert generator.tokens == PROMPT + expected[:2]


def test_a_pickle_has_the_options_and_an_empty_context(expected):
    generator = open_generator(decoders.genai(), max_context=99)
    generator.append([1, 2])
    assert generator.report().state_bytes > 0
    assert generator.report().plan_bytes > 0
    assert generator.report().planning_seconds > 0
    twin = pickle.loads(pickle.dumps(generator))
    assert (twin.tokens, twin.max_context) == ([], 99)
    assert reply(twin, PROMPT, 3) == expected[:3]


def write_folder(folder, model_file, **files):
    samples.save(decoders.genai(), folder / model_file)
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def test_genais_configuration_gives_the_file_the_stop_tokens_and_the_length(tmp_path, expected):
    stop = next(token for token in expected if token != expected[0])
    model = {"decoder": {"filename": "a.onnx"}, "eos_token_id": [99, stop], "context_length": 64}
    write_folder(tmp_path, "a.onnx", genai_config={"model": model}, config={"eos_token_id": 0})
    (tmp_path / "model.onnx").touch()
    generator = falconet.Generator(tmp_path)
    assert generator.max_context == 64
    end = expected.index(stop)
    assert reply(generator, PROMPT, 12) == expected[:end]
    assert generator.tokens == PROMPT + expected[: end + 1]
    assert reply(generator.clone(), PROMPT, 12, stop=[]) == expected
    assert reply(generator.clone(), PROMPT, 12, stop=expected[0]) == []


@pytest.mark.parametrize("file", ["model.onnx", "only.onnx", "onnx/model.onnx"])
def test_transformers_configuration_is_found_from_a_file_or_its_folder(tmp_path, file):
    config = {"eos_token_id": 1, "max_position_embeddings": 77}
    write_folder(tmp_path, file, config=config, generation_config={"eos_token_id": 2})
    for source in tmp_path, str(tmp_path / file), falconet.Model(tmp_path / file):
        generator = falconet.Generator(source)
        assert (generator.stop_tokens, generator.max_context) == ([2], 77)
    assert falconet.Generator(tmp_path, max_context=5).max_context == 5


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("config.json", "{", "not valid JSON"),
        ("config.json", '{"eos_token_id": "</s>"}', "eos_token_id in .*config.json must be"),
        ("config.json", '{"n_positions": -1}', "n_positions in .* must be"),
        ("genai_config.json", '{"model": {"decoder": {"filename": "../a"}}}', "in its folder"),
        ("b.onnx", "", "holds a.onnx, b.onnx; give the path"),
    ],
)
def test_a_bad_folder_is_refused(tmp_path, name, content, complaint):
    (write_folder(tmp_path, "a.onnx") / name).write_text(content)
    with pytest.raises(falconet.Error, match=complaint):
        falconet.Generator(tmp_path)


@pytest.mark.parametrize(
    ("prompt", "options", "complaint"),
    [
        ("Hello", {}, "tokenizer"),
        ([[1, 2]], {}, "whole numbers"),
        ([decoders.VOCABULARY], {}, "vocabulary"),
        ([1], {"seed": -1}, "seed"),
        ([1], {"temperature": float("nan")}, "temperature"),
        ([1], {"cancel": True}, "CancelToken"),
    ],
)
def test_wrong_arguments_are_refused(generator, prompt, options, complaint):
    with pytest.raises(falconet.Error, match=complaint):
        reply(generator, prompt, 1, **options)
    assert generator.tokens == []


def test_an_input_that_it_cannot_fill_in_is_named():
    model = decoders.genai()
    model.graph.input.append(samples.value("encoder_hidden_states", None))
    with pytest.raises(falconet.Error, match='cannot fill in the input "encoder_hidden_states"'):
        open_generator(model)
