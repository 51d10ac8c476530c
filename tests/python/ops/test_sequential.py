"""Recurrent layers, loops, Fourier transforms and random numbers."""

import numpy as np
import onnx
import pytest

import falconet
from single_node import DEVICES, Node, open_device, random, run_falconet

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
DIRECTIONS = {"forward": 1, "reverse": 1, "bidirectional": 2}


def layer(op_type, direction="forward", size=19, lengths=(5, 2, 3), **attributes):
    count, width = DIRECTIONS[direction], GATES[op_type] * size
    weights = random(count, width, 6) / 2, random(count, width, size) / 4, random(count, 2 * width)
    inputs = [random(5, 3, 6), *weights, np.int32(lengths), random(count, 3, size)]
    if op_type == "LSTM":
        inputs += [random(count, 3, size) / 2, random(count, 3 * size)]
    outputs = 3 if op_type == "LSTM" else 2
    return Node(
        op_type, *inputs, direction=direction, hidden_size=size, outputs=outputs, **attributes
    )


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("size", [1, 19, 80])
@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("RNN", {}),
        ("RNN", {"clip": 0.5}),
        ("GRU", {}),
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"clip": 0.5}),
        ("LSTM", {}),
        ("LSTM", {"input_forget": 1}),
        ("LSTM", {"clip": 0.5}),
    ],
)
def test_recurrent_layers_over_samples_of_different_lengths(op_type, attributes, size, direction):
    layer(op_type, direction, size, **attributes).matches_onnxruntime()


@pytest.mark.parametrize(
    ("functions", "alphas", "betas"),
    [
        (["HardSigmoid", "Relu", "Softsign"], [0.3], [0.4]),
        (["Sigmoid", "ScaledTanh", "Affine"], [1.5, 0.5], [0.7, 0.1]),
        (["Sigmoid", "LeakyRelu", "Elu"], [0.2, 0.9], []),
        (["Sigmoid", "Softplus", "ThresholdedRelu"], [0.3], []),
    ],
)
def test_gate_functions_take_their_parameters_in_turn(functions, alphas, betas):
    parameters = {"activation_alpha": alphas, "activation_beta": betas or None}
    layer("LSTM", activations=functions, **parameters).matches_onnxruntime()


def as_pairs(z):
    return np.stack([z.real, z.imag], axis=-1)


@pytest.mark.parametrize("length", [1, 2, 7, 12, 64, 90, 257, 400])
def test_fourier_transforms_are_numpys(length):
    pairs = random(2, 40, 3, 2, dtype=np.float64)
    z = pairs[..., 0] + 1j * pairs[..., 1]

    def check(x, expected, **attributes):
        Node("DFT", x, length, 1, **attributes).gives(expected, tolerance=1e-12)

    check(pairs, as_pairs(np.fft.fft(z, length, 1)))
    check(pairs, as_pairs(np.fft.ifft(z, length, 1)), inverse=1)
    check(pairs[..., :1], as_pairs(np.fft.rfft(z.real, length, 1)), onesided=1)
    check(pairs, np.fft.irfft(z, length, 1)[..., None], inverse=1, onesided=1)


def draws(node):
    return [run_falconet(node.model(), node.feeds, device)[0] for device in DEVICES]


COUNT = 40_000
FIVE_SIGMA = 5 / COUNT**0.5


@pytest.mark.parametrize("device", DEVICES)
def test_a_seeded_stream_goes_on_across_runs_and_plans_and_starts_again_in_a_clone(device):
    model = Node("RandomUniformLike", random(1), seed=3.0).model().SerializeToString()
    session = falconet.Session(model, device=device)
    parts = [session.run({"x0": random(length)})["y0"] for length in (4, 4, 2, 4)]
    whole = session.clone().run({"x0": random(14)})["y0"]
    np.testing.assert_array_equal(np.concatenate(parts), whole)
    assert len(set(whole)) == 14


def test_a_seed_repeats_the_numbers_and_no_seed_does_not():
    first, second = draws(Node("RandomNormal", shape=[100], seed=1.5))
    np.testing.assert_array_equal(first, second)
    assert (first != draws(Node("RandomNormal", shape=[100], seed=2.0))[0]).all()
    first, second = draws(Node("RandomNormal", shape=[100]))
    assert (first != second).mean() > 0.9


def test_normal_and_uniform_numbers_have_their_moments():
    like = np.zeros(COUNT, np.float32)
    for x in draws(Node("RandomNormalLike", like, mean=3.0, scale=2.0, seed=1.0)):
        assert x.mean() == pytest.approx(3, abs=2 * FIVE_SIGMA)
        assert x.std() == pytest.approx(2, abs=2 * FIVE_SIGMA)
        assert (np.abs(x - 3) < 2).mean() == pytest.approx(0.6827, abs=FIVE_SIGMA / 2)
    for x in draws(Node("RandomUniformLike", like, low=-1.0, high=3.0, seed=1.0)):
        shares = np.histogram(x, 4, (-1, 3))[0] / COUNT
        np.testing.assert_allclose(shares, 0.25, atol=FIVE_SIGMA / 2)


def test_bernoulli_and_multinomial_follow_their_probabilities():
    probabilities = np.float32([0, 0.1, 0.3, 0.6])
    for x in draws(Node("Bernoulli", np.tile(probabilities, (COUNT, 1)), seed=1.0)):
        np.testing.assert_allclose(x.mean(axis=0), probabilities, atol=FIVE_SIGMA / 2)
    logits = np.float32([[-np.inf, *np.log(probabilities[1:]) + 4]])
    for x in draws(Node("Multinomial", logits, sample_size=COUNT, seed=1.0)):
        assert x.min() == 1
        np.testing.assert_allclose(np.bincount(x[0]) / COUNT, probabilities, atol=FIVE_SIGMA / 2)


@pytest.mark.parametrize("device", DEVICES)
def test_a_loop_appends_to_a_sequence_without_changing_the_one_that_it_was_given(device):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        doubling (float[2] x, int64 trips) => (float[?,2] rows, float[?,2] first) {
            go = Constant<value = bool {1}>()
            start = SequenceConstruct(x)
            all = Loop(trips, go, start) <body = step (int64 i, bool c, seq(float[2]) s)
                    => (bool more, seq(float[2]) longer) {
                more = Identity(c)
                last = SequenceAt(s, i)
                twice = Add(last, last)
                longer = SequenceInsert(s, twice)
            }>
            rows = ConcatFromSequence<axis = 0, new_axis = 1>(all)
            first = ConcatFromSequence<axis = 0, new_axis = 1>(start)
        }""")
    session = falconet.Session(model.SerializeToString(), device=open_device(device))
    x = np.float32([1, -3])
    for trips in (40, 0, 3):
        rows, first = session.run({"x": x, "trips": np.array(trips)}).values()
        np.testing.assert_array_equal(rows, 2.0 ** np.arange(trips + 1)[:, None] * x)
        np.testing.assert_array_equal(first, [x])
