"""Convolution, pooling and resampling, over the combinations that the onnx suite leaves out."""

import itertools

import numpy as np
import pytest

from single_node import Node, integers, random

SIZES = [(11,), (7, 9), (5, 6, 7)]


def windows(axes):
    """Attributes for windows that differ along each axis."""
    return [
        {},
        {"strides": [2, 1, 3][:axes], "pads": [1, 0, 1][:axes] + [0, 1, 1][:axes]},
        {"dilations": [2, 1, 2][:axes], "pads": [1] * 2 * axes},
        {"strides": [2] * axes, "auto_pad": "SAME_UPPER"},
        {"strides": [2] * axes, "auto_pad": "SAME_LOWER"},
        {"strides": [3] * axes, "auto_pad": "VALID"},
    ]


each_window = pytest.mark.parametrize(
    ("size", "window"), [(size, window) for size in SIZES for window in windows(len(size))]
)


def kernel_for(size):
    return [3, 2, 3][: len(size)]


@each_window
@pytest.mark.parametrize(("outputs", "group"), [(5, 1), (6, 2), (4, 4), (12, 4)])
def test_convolutions(size, window, outputs, group):
    x, bias = random(2, 4, *size), random(outputs)
    weights = random(outputs, 4 // group, *kernel_for(size))
    Node("Conv", x, weights, bias, group=group, **window).matches_onnxruntime()
    weights = random(4, outputs // group, *kernel_for(size))
    Node("ConvTranspose", x, weights, bias, group=group, **window).matches_onnxruntime()


@each_window
@pytest.mark.parametrize("ceil_mode", [0, 1])
def test_pooling(size, window, ceil_mode):
    x = random(2, 3, *size)
    window = {"kernel_shape": kernel_for(size), "ceil_mode": ceil_mode, **window}
    for order in (0, 1):
        Node("MaxPool", x, outputs=2, storage_order=order, **window).matches_onnxruntime()
        Node("AveragePool", x, count_include_pad=order, **window).matches_onnxruntime()
    Node("LpPool", x, p=3, **window).matches_onnxruntime()


def test_the_index_of_a_maximum_is_never_in_the_padding():
    pool = Node("MaxPool", np.zeros((1, 1, 3), np.uint8), kernel_shape=[2], pads=[1, 1], outputs=2)
    pool.gives([[[0, 0, 0, 0]]], [[[0, 0, 1, 2]]])


MAPPINGS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]
METHODS = [
    *({"nearest_mode": m} for m in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")),
    *({"mode": m, "antialias": a} for m in ("linear", "cubic") for a in (0, 1)),
    {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1},
]


@pytest.mark.parametrize("mapping", MAPPINGS)
@pytest.mark.parametrize("method", METHODS, ids=str)
def test_resizing(mapping, method):
    x = random(1, 2, 8, 4)
    method = {"coordinate_transformation_mode": mapping, **method}
    for scales in ([1, 1, 2, 3], [1, 1, 0.5, 1.75], [2, 1.5, 0.375, 1]):
        Node("Resize", x, None, np.float32(scales), **method).matches_specification()
    Node("Resize", x, None, None, [1, 2, 5, 7], **method).matches_specification()


@pytest.mark.parametrize("mapping", ["asymmetric", "half_pixel"])
@pytest.mark.parametrize("rounding", ["floor", "round_prefer_floor", "round_prefer_ceil", "ceil"])
def test_nearest_positions_that_are_whole_or_halves_survive_rounding(mapping, rounding):
    shift = 1 if mapping == "half_pixel" else 0
    for before, after in itertools.product((3, 7, 14, 49), (6, 9, 21, 30)):
        # Twice `after` times the position, which is an integer.
        scaled = (2 * np.arange(after) + shift) * before - shift * after
        nudge = {"floor": 0, "round_prefer_floor": after - 1, "round_prefer_ceil": after}
        expected = (scaled + nudge.get(rounding, 2 * after - 1)) // (2 * after)
        method = {"coordinate_transformation_mode": mapping, "nearest_mode": rounding}
        resize = Node("Resize", np.arange(before), None, None, [after], **method)
        resize.gives(expected.clip(0, before - 1))


def test_interpolated_integers_round_and_saturate():
    x = np.uint8([0, 0, 255, 255, 3, 9])
    Node("Resize", x, None, None, [12], mode="cubic").matches_specification()


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
def test_padding_wider_than_the_data(mode):
    x = random(2, 3)
    Node("Pad", x, [0, 7, 3, 8], mode=mode).gives(np.pad(x, [(0, 3), (7, 8)], mode))


@pytest.mark.parametrize(
    ("size", "mode"),
    [
        *itertools.product([(5, 7), (1, 4)], ["nearest", "linear", "cubic"]),
        *itertools.product([(3, 4, 5)], ["nearest", "linear"]),
    ],
)
@pytest.mark.parametrize("border", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align_corners", [0, 1])
def test_grid_sample_far_past_the_border(size, mode, border, align_corners):
    grid = 1.5 * random(2, *(3, 2, 2)[: len(size)], len(size))
    method = {"mode": mode, "padding_mode": border, "align_corners": align_corners}
    Node("GridSample", random(2, 3, *size), grid, **method).matches_onnxruntime()


REGIONS = np.float32([[1, 2, 15, 13], [-6, -3, 9, 30], [7, 7, 7.2, 7.1], [30, 30, 40, 44]])


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("mapping", ["half_pixel", "output_half_pixel"])
def test_roi_align(mode, ratio, mapping):
    bins = {"output_height": 3, "output_width": 2, "sampling_ratio": ratio, "spatial_scale": 0.5}
    method = {"mode": mode, "coordinate_transformation_mode": mapping}
    Node(
        "RoiAlign", random(2, 3, 9, 8), REGIONS, [1, 0, 1, 0], **bins, **method
    ).matches_onnxruntime()


def test_max_roi_pool():
    regions = np.hstack([np.float32([[1], [0], [1], [0]]), REGIONS])
    pool = Node("MaxRoiPool", random(2, 3, 9, 8), regions, pooled_shape=[3, 2], spatial_scale=0.5)
    pool.matches_onnxruntime()


def test_deformable_convolution_with_both_kinds_of_groups():
    inputs = random(2, 4, 5, 6), random(6, 2, 2, 3), random(2, 24, 3, 4), random(6)
    window = {"strides": [2, 1], "pads": [1, 0, 1, 0], "kernel_shape": [2, 3]}
    mask = random(2, 12, 3, 4)
    Node("DeformConv", *inputs, mask, group=2, offset_group=2, **window).matches_specification()


def test_quantized_convolution_with_a_scale_for_each_channel():
    x = integers(0, 256, 1, 4, 6, 6, dtype=np.uint8), np.float32(2**-5), np.uint8(120)
    scales = np.float32([2**-6, 2**-7, 2**-8])
    weights = integers(0, 256, 3, 4, 3, 3, dtype=np.uint8), scales, np.uint8([128] * 3)
    y = np.float32(0.25), np.uint8(100)
    Node(
        "QLinearConv", *x, *weights, *y, np.int32([500, -900, 0]), pads=[1] * 4
    ).matches_onnxruntime()
