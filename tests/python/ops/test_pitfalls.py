"""Cases in which other engines have failed their users. The values are the specification's."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import falconet
from single_node import DEVICES, Node, assert_same, make_model, random, run_falconet

on_each_device = pytest.mark.parametrize("device", DEVICES)


def line(values):
    return np.float32(values).reshape(1, 1, -1)


@pytest.mark.parametrize(
    "shapes",
    [((2, 3), (1, 3)), ((5, 2), (2,)), ((1, 2, 1), (2, 2, 2)), ((2, 3, 5, 4), (2, 1, 5, 4))],
)
@pytest.mark.parametrize(
    ("op_type", "function"),
    [("Add", np.add), ("Sub", np.subtract), ("Mul", np.multiply), ("Div", np.divide)],
)
def test_broadcasting_is_numpys_whichever_side_is_constant_or_smaller(op_type, function, shapes):
    a, b = random(*shapes[0]), random(*shapes[1])
    Node(op_type, a, b).gives(function(a, b))
    Node(op_type, b, a).gives(function(b, a))


def test_an_average_past_the_edge_counts_the_padding_but_nothing_beyond():
    window = {"kernel_shape": [7], "strides": [3], "pads": [3, 3], "ceil_mode": 1}
    pool = Node("AveragePool", line([1] * 9), count_include_pad=1, **window)
    pool.gives(line([4 / 7, 1, 6 / 7, 3 / 6]))


@pytest.mark.parametrize(("mapping", "value"), [("half_pixel", 4.5), ("pytorch_half_pixel", 0)])
def test_resizing_to_one_pixel(mapping, value):
    method = {"mode": "linear", "coordinate_transformation_mode": mapping}
    Node("Resize", line(range(10)), None, None, [1, 1, 1], **method).gives(line([value]))


def test_resizing_by_a_fraction_uses_the_scale_and_not_the_rounded_size():
    resize = Node("Resize", line([0, 1, 2]), None, np.float32([1, 1, 1.5]), mode="linear")
    resize.gives(line([0, 1 / 2, 7 / 6, 11 / 6]))


@on_each_device
def test_zero_padding_before_a_max_pool_stays_zeros(device):
    nodes = [
        helper.make_node("Pad", ["x", "pads"], ["padded"]),
        helper.make_node("MaxPool", ["padded"], ["y"], kernel_shape=[1, 2]),
    ]
    feeds = {"x": line([-3, -2, -1])[None]}
    model = make_model(nodes, feeds, ["y"], {"pads": np.int64([0, 0, 0, 1] * 2)})
    assert_same(run_falconet(model, feeds, device)[0], line([0, -2, -1, 0])[None])


def test_retired_forms_run():
    x = line([1, 2, 3])
    Node("Upsample", x, scales=[1.0, 1.0, 2.0], opset=7).gives(x.repeat(2, 2))
    Node("Upsample", x, np.float32([1, 1, 2]), opset=9).gives(x.repeat(2, 2))
    Node("Resize", x, np.float32([1, 1, 2]), opset=10).gives(x.repeat(2, 2))
    mapping = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"}
    Node("Resize", x, None, None, [1, 1, 2], opset=18, **mapping).gives(line([1, 3]))
    Node("Slice", x, starts=[1], ends=[9], axes=[2], opset=9).gives(line([2, 3]))
    Node("Pad", x, pads=[0, 0, 1, 0, 0, 0], value=7.0, opset=9).gives(line([7, 1, 2, 3]))
    Node("Clip", x, min=1.5, max=2.5, opset=9).gives(line([1.5, 2, 2.5]))


@on_each_device
def test_a_domain_that_is_imported_but_unused_does_no_harm(device):
    negation = Node("Neg", line([1]))
    model = negation.model()
    model.opset_import.append(helper.make_opsetid("org.example", 3))
    assert_same(run_falconet(model, negation.feeds, device)[0], line([-1]))


@pytest.mark.parametrize(
    ("start", "end", "step"),
    [(0, 9, 2), (-1, -(2**63), -1), (2**63 - 1, 0, -3), (1, 2**63 - 1, 2**63 - 1), (5, 2, 1),
     (8, -(2**63), -(2**63))],
)  # fmt: skip
def test_strided_slices_are_numpys(start, end, step):
    x = random(2, 9)
    Node("Slice", x, [start], [end], [1], [step]).gives(x[:, start:end:step])


def test_a_depthwise_transposed_convolution():
    x = np.float32([[[1, 2], [3, 4]]])
    weights = np.float32([[[1, 10, 100]], [[2, 20, 200]]])
    expected = [[[1, 10, 102, 20, 200], [6, 60, 608, 80, 800]]]
    Node("ConvTranspose", x, weights, group=2, strides=[2]).gives(expected)


@pytest.mark.parametrize(
    ("auto_pad", "kept"), [("NOTSET", [10, 102, 20, 200]), ("SAME_UPPER", [1, 10, 102, 20])]
)
def test_an_output_shape_with_odd_padding_crops_the_side_specified(auto_pad, kept):
    window = {"strides": [2], "output_shape": [4], "auto_pad": auto_pad}
    Node("ConvTranspose", line([1, 2]), line([1, 10, 100]), **window).gives(line(kept))


def test_an_lstm_with_inputs_left_out_in_the_middle():
    weights = random(1, 20, 3), random(1, 20, 5)
    states = random(1, 2, 5), random(1, 2, 5) / 2
    lstm = Node("LSTM", random(4, 2, 3), *weights, None, None, *states, hidden_size=5, outputs=3)
    lstm.matches_onnxruntime()


@on_each_device
def test_an_if_whose_branches_differ_in_rank_and_declare_wrong_shapes(device):
    def branch(node):
        wrong = helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, [7, 7, 7])
        return helper.make_graph([node], "branch", [], [wrong])

    choice = helper.make_node(
        "If",
        ["flag"],
        ["y"],
        then_branch=branch(helper.make_node("Neg", ["x"], ["negated"])),
        else_branch=branch(helper.make_node("ReduceMax", ["x"], ["largest"], keepdims=0)),
    )
    x = random(2, 3)
    model = make_model([choice], {"flag": np.array(True), "x": x}, ["y"])
    session = falconet.Session(model.SerializeToString(), device=device)
    for flag in (True, False, True):
        assert_same(session.run({"flag": np.array(flag), "x": x})["y"], -x if flag else x.max())


def sequence_model():
    """A little of everything that keeps scratch or state, over any length."""
    nodes = [
        helper.make_node("Conv", ["x", "filters"], ["wide"], pads=[1] * 4),
        helper.make_node("Conv", ["wide", "depthwise"], ["mixed"], pads=[1] * 4, group=20),
        helper.make_node("MaxPool", ["mixed"], ["pooled"], kernel_shape=[5, 1]),
        helper.make_node("Reshape", ["pooled", "rows"], ["features"]),
        helper.make_node("Transpose", ["features"], ["times"], perm=[2, 0, 1]),
        helper.make_node("LSTM", ["times", "w", "r"], ["hidden"], hidden_size=6),
        helper.make_node("Softmax", ["hidden"], ["y"]),
    ]
    constants = {
        "filters": random(20, 3, 3, 3) / 5,
        "depthwise": random(20, 1, 3, 3) / 3,
        "rows": np.int64([1, 20, -1]),
        "w": random(1, 24, 20) / 4,
        "r": random(1, 24, 6),
    }
    return make_model(nodes, {"x": random(1)}, ["y", "mixed"], constants).SerializeToString()


def assert_same_bits(actual, expected):
    for name, array in expected.items():
        assert np.isfinite(array).all()
        assert actual[name].tobytes() == array.tobytes()


@on_each_device
def test_a_session_that_has_seen_other_lengths_gives_the_bits_of_a_fresh_one(device):
    session = falconet.Session(sequence_model(), device=device)
    for length in (1, 2, 3, 1, 40, 2):
        feeds = {"x": random(1, 3, 5, length)}
        fresh = falconet.Session(sequence_model(), device=device)
        assert_same_bits(session.run(feeds), fresh.run(feeds))


@on_each_device
def test_working_memory_full_of_nan_changes_no_bit(device):
    session = falconet.Session(sequence_model(), device=device)
    feeds = {"x": random(1, 3, 5, 7)}
    expected = session.run(feeds)
    for length in (64, 7):
        poisoned = session.run({"x": np.full((1, 3, 5, length), np.nan, np.float32)})
        assert np.isnan(poisoned["mixed"]).all()
        assert_same_bits(session.run(feeds), expected)


@pytest.mark.parametrize("depth", [64, 1001])
def test_sums_of_the_largest_bytes_are_exact(depth):
    x, weights = np.full(depth, 255, np.uint8), np.full(depth, 127, np.int8)
    total = 255 * 127 * depth
    Node("MatMulInteger", x[None], weights[:, None]).gives([[total]])
    Node("ConvInteger", x.reshape(1, -1, 1, 1), weights.reshape(1, -1, 1, 1)).gives([[[[total]]]])


def test_float16_sums_do_not_overflow():
    weights = np.float16([64] * 512 + [-64] * 512).reshape(1, -1, 1, 1)
    Node("Conv", np.full((1, 1024, 1, 1), 16, np.float16), weights).gives([[[[0]]]])
    Node("GlobalAveragePool", np.full((1, 1, 64, 64), 32, np.float16)).gives([[[[32]]]])
    near_300 = np.float16([[299, 301] * 32])
    Node("LayerNormalization", near_300, np.ones(64, np.float16)).gives([[-1, 1] * 32])


def test_gelu_far_from_zero_is_exactly_zero_or_its_argument():
    x = np.float32([-1e30, -100, -20, 20, 100, 1e30])
    Node("Gelu", x).gives(np.maximum(x, 0), tolerance=0)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_aligned_corners_stay_aligned_where_the_scale_gives_a_fraction(mode):
    method = {"mode": mode, "coordinate_transformation_mode": "align_corners"}
    resize = Node("Resize", line([1, 2, 3, 4]), None, np.float32([1, 1, 0.6]), **method)
    resize.gives(line([1, 4]))


def test_a_crop_ends_at_its_region_where_the_scale_gives_a_fraction():
    method = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"}
    region = np.float32([0, 0, 0.25, 1, 1, 1])
    Node("Resize", line(range(5)), region, np.float32([1, 1, 0.5]), **method).gives(line([1, 4]))


def test_unpooling_counts_indices_in_the_shape_asked_for():
    x = random(1, 2, 5, 7)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    maxima, places = next(Node("MaxPool", x, outputs=2, **window).results())
    expected = np.where(np.isin(x, maxima), x, 0)
    Node("MaxUnpool", maxima, places, x.shape, **window).gives(expected)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_sampling_outside_an_infinite_border_gives_zero(mode):
    grid = np.float32([[[[9, 0], [0, -9], [-9, 9], [np.inf, 0]]]])
    picture = np.full((1, 2, 3, 3), np.inf, np.float32)
    Node("GridSample", picture, grid, mode=mode).gives(np.zeros((1, 2, 1, 4), np.float32))


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
@pytest.mark.parametrize(("length", "pads"), [(5, (4, 1)), (5, (5, 13)), (2, (3, 0)), (1, (2, 2))])
def test_padding_with_copies_is_numpys_at_any_width(mode, length, pads):
    x = random(2, length)
    Node("Pad", x, pads, None, [1], mode=mode).gives(np.pad(x, ((0, 0), pads), mode))


@pytest.mark.parametrize(("length", "step"), [(8, 8), (8, 3), (3, 8), (39, 1), (40, 2**31 - 1)])
def test_frames_of_any_length_and_step(length, step):
    Node("STFT", random(2, 40, 1), np.int64(step), None, np.int64(length)).matches_onnxruntime()


@pytest.mark.parametrize(
    ("size", "kernel", "windows", "geometry"),
    [
        ([20], [7], 5, {"strides": [3]}),
        ([9], [8], 2, {}),
        ([7, 9], [2, 3], 12, {"strides": [3, 2], "dilations": [1, 2], "pads": [1, 0, 0, 2]}),
        ([4, 5, 6], [3, 2, 4], 8, {"strides": [1, 2, 2]}),
    ],
)
def test_columns_add_up_where_they_overlap(size, kernel, windows, geometry):
    columns = random(2, 3 * np.prod(kernel), windows)
    Node("Col2Im", columns, size, kernel, **geometry).matches_onnxruntime()
