"""Operators with many inputs, subgraphs or custom options."""

import struct

import numpy as np
import pytest
from flatbuffers import flexbuffers

import falconet
from single_node import assert_same, random
from tflite_files import (
    Graph,
    Tensor,
    assert_gives,
    assert_matches_litert,
    i32,
    options,
    quantized,
    run_falconet,
    run_litert,
    single,
    write,
)

F32 = np.float32
C_SAME, C_VALID = 1, 2  # The paddings, as MediaPipe's options number them.


def lstm(extras="", time_major=False, batch=3):
    generator = np.random.default_rng(0)
    cells, outputs = 8, 5 if "projection" in extras else 8

    def weights(count, *shape, wanted=True):
        made = [generator.standard_normal(shape, F32) if wanted else None for _ in range(count)]
        return [None, *made[1:]] if "coupled" in extras and count == 4 else made

    x = random(12, batch, 4) if time_major else random(batch, 12, 4)
    states = [
        Tensor(np.zeros((batch, size), F32), name=name, fields={"isVariable": True})
        for name, size in (("output", outputs), ("cell", cells))
    ]
    inputs = [
        *weights(4, cells, 4),
        *weights(4, cells, outputs),
        *weights(3, cells, wanted="peepholes" in extras),
        *weights(4, cells),
        *weights(1, outputs, cells, wanted="projection" in extras),
        *weights(1, outputs, wanted="projection" in extras),
        *states,
        *weights(4, cells, wanted="norms" in extras),
    ]
    settings = options(
        "UnidirectionalSequenceLSTM",
        fusedActivationFunction=4,
        cellClip=1.5,
        projClip=0.8,
        timeMajor=time_major,
    )
    return single("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *inputs, options=settings)


@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize("extras", ["", "coupled", "peepholes projection", "norms projection"])
def test_lstm(extras, time_major):
    assert_matches_litert(lstm(extras, time_major), tolerance=1e-3)


@pytest.mark.parametrize("extras", ["", "peepholes projection"])
def test_a_session_with_state_keeps_an_lstm_s_variables_as_litert_does(extras):
    graph = lstm(extras)
    feeds = {"t0": graph.feeds[0][:, :1]}
    graph.inputs[0].data = feeds["t0"]
    (first,), interpreter = run_litert(write(graph), graph.feeds)
    interpreter.set_tensor(0, feeds["t0"])
    interpreter.invoke()
    second = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    assert np.abs(second - first).max() > 0.01

    def assert_runs_give(session, *results):
        for expected in results:
            (actual,) = session.run(feeds).values()
            assert_same(actual, expected, 1e-3)

    model = falconet.Model(write(graph))
    assert_runs_give(falconet.Session(model), first, first)
    session = falconet.Session(model, state="auto")
    assert_runs_give(session, first)
    saved = session.get_state()
    assert set(saved) == {"past:output", "past:cell"}
    assert_runs_give(session, second)
    session.reset_state()
    assert_runs_give(session, first)
    session.reset_state()
    session.set_state(saved)
    assert_runs_give(session, second)


def test_an_lstm_reads_a_variable_that_is_fed():
    graph = lstm()
    _, inputs, _, _ = graph.operators[0]
    inputs[19].data = random(3, 8)
    graph.inputs.append(inputs[19])
    assert_matches_litert(graph, tolerance=1e-3)


def test_an_lstm_with_an_open_batch_starts_each_sample_from_zeros():
    graph, wider = lstm(batch=1), lstm(batch=3)
    graph.inputs[0].fields["shapeSignature"] = [-1, 12, 4]
    (expected,), _ = run_litert(write(wider), wider.feeds)
    assert_same(run_falconet(write(graph), wider.feeds)[0], expected, 1e-3)


def test_a_variable_in_a_subgraph_is_refused():
    body = lstm()
    main = Graph(Tensor(body.feeds[0]))
    call = options("StableHLOComposite", decompositionSubgraphIndex=1)
    main.add("STABLEHLO_COMPOSITE", *main.inputs, options=call)
    with pytest.raises(falconet.Error, match='"cell": a variable in a subgraph'):
        falconet.Model(write(main, body))


@pytest.mark.parametrize("size", [(1, 16), (4, 8), (8, 32)])
def test_a_spectrum_is_moved_and_taken_apart(size):
    graph = Graph(Tensor(random(3, 5, 12)))
    spectrum = graph.add("RFFT2D", *graph.inputs, i32(size), outputs=[np.complex64])
    flat = graph.add("RESHAPE", spectrum, i32(3, -1))
    parts = [graph.add(kind, flat, outputs=[F32]) for kind in ("REAL", "IMAG", "COMPLEX_ABS")]
    assert_matches_litert(graph.giving(*parts))


@pytest.mark.parametrize("condition", [False, True])
def test_if(condition):
    main = Graph(Tensor(np.array([condition])), Tensor(random(3)))
    branches = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    main.add("IF", *main.inputs, options=branches, outputs=[F32])
    assert_matches_litert(main, single("EXP", random(3)), single("NEG", random(3)))


@pytest.mark.parametrize("start", [0, 9])
def test_while(start):
    def graph():
        return Graph(Tensor(i32(start)), Tensor(random(3)))

    main, condition, body = graph(), graph(), graph()
    loop = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    main.add("WHILE", *main.inputs, options=loop, outputs=[np.int32, F32])
    condition.add("LESS", condition.inputs[0], i32(4), outputs=[np.bool_])
    count = body.add("ADD", body.inputs[0], i32(1), options=options("Add"))
    body.giving(count, body.add("MUL", body.inputs[1], F32(1.5), options=options("Mul")))
    assert_matches_litert(main, condition, body)


def test_a_composite_operator_is_what_its_subgraph_says():
    composite = options("StableHLOComposite", name="odml.anything", decompositionSubgraphIndex=1)
    main = Graph(Tensor(random(2, 3)))
    once = main.add("STABLEHLO_COMPOSITE", *main.inputs, options=composite)
    main.add("STABLEHLO_COMPOSITE", once, options=composite)
    assert_gives([main, single("TANH", random(2, 3))], [np.tanh(np.tanh(random(2, 3)))])


def corners(count):
    near = np.random.default_rng(0).random((count, 2), F32)
    return np.concatenate([near, near + 0.4], 1)


@pytest.mark.parametrize(("boxes", "most"), [(40, 3), (40, 30), (5, 9), (0, 3), (5, 0)])
def test_non_max_suppression(boxes, most):
    inputs = corners(boxes), random(boxes), i32(most), F32(0.3), F32(-0.5)
    whole = np.int32
    assert_matches_litert(
        single("NON_MAX_SUPPRESSION_V4", *inputs, outputs=[whole] * 2, fed=(0, 1))
    )
    assert_matches_litert(
        single("NON_MAX_SUPPRESSION_V5", *inputs, F32(0), outputs=[whole, F32, whole], fed=(0, 1))
    )


@pytest.mark.parametrize("encode", [Tensor, lambda x: quantized(x, np.uint8)], ids=["f32", "u8"])
@pytest.mark.parametrize("threshold", [0.5, 2.3])
@pytest.mark.parametrize(("is_regular", "classes_per_box"), [(False, 1), (False, 2), (True, 1)])
def test_detection_postprocess(is_regular, classes_per_box, threshold, encode):
    settings = {
        "max_detections": 10,
        "max_classes_per_detection": classes_per_box,
        "detections_per_class": 3.0,
        "use_regular_nms": is_regular,
        "nms_score_threshold": threshold,
        "nms_iou_threshold": 0.4,
        "num_classes": 5,
    } | dict(zip(("y_scale", "x_scale", "h_scale", "w_scale"), (10, 8.0, 5.0, 4.0), strict=True))
    inputs = map(encode, (random(1, 60, 4), random(1, 60, 6), corners(60) / 2))
    graph = single(
        "TFLite_Detection_PostProcess",
        *inputs,
        options=bytes(flexbuffers.Dumps(settings)),
        outputs=[F32] * 4,
        fed=(0, 1),
    )
    (*expected, count), _ = run_litert(write(graph), graph.feeds)
    assert 0 < count[0] <= 10
    for rows in expected:
        rows[:, int(count[0]) * classes_per_box :] = 0  # LiteRT may leave these unwritten.
    assert_gives([graph], [*expected, count])


@pytest.mark.parametrize(
    ("padding", "taps", "size"), [(C_SAME, 2, 0), (C_SAME, 4, 0), (C_VALID, 3, 1)]
)
def test_mediapipes_transposed_convolution(padding, taps, size):
    output = Tensor(fields={"shape": [1, 12 + size, 16 + size, 3]})
    graph = single(
        "Convolution2DTransposeBias",
        *(random(1, 6, 8, 5), random(3, taps, taps, 5), random(3)),
        options=struct.pack("3i", padding, 2, 2),
        outputs=[output],
    )
    assert_matches_litert(graph, xnnpack=True)


def pool_options(padding, height, width):
    return struct.pack("10i", padding, width, height, width, height, *[0] * 5)


@pytest.mark.parametrize(("padding", "rows"), [(C_VALID, 6), (C_SAME, 5)])
def test_mediapipes_pooling_with_indices_and_unpooling(padding, rows):
    x = np.round(random(2, rows, 9, 4) * 2)  # With ties, which the first tap wins.
    graph = Graph(Tensor(x))
    window = pool_options(padding, 2, 3)
    pooled = graph.add("MaxPoolingWithArgmax2D", *graph.inputs, options=window, outputs=[F32] * 2)
    unpooled = graph.add("MaxUnpooling2D", *pooled, options=window)
    largest, indices, restored = run_falconet(write(graph.giving(*pooled, unpooled)), [x])

    def taps_of(image):
        return image.reshape(2, 3, 2, 3, 3, 4).transpose(0, 1, 3, 5, 2, 4).reshape(2, 3, 3, 4, 6)

    taps = taps_of(np.pad(x, [(0, 0), (0, 6 - rows), (0, 0), (0, 0)], constant_values=-np.inf))
    assert_same(largest, taps.max(-1))
    assert_same(indices, taps.argmax(-1).astype(F32) + F32(0.1))
    assert_same(taps_of(restored), np.where(np.arange(6) == taps.argmax(-1)[..., None], taps, 0))
