"""Indexing, selection, Einsum, element types and empty tensors."""

import numpy as np
import pytest

import falconet
from single_node import Node, assert_same, integers, random

INTEGER_TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBER_TYPES = ["float16", "float32", "float64", *INTEGER_TYPES]


@pytest.mark.parametrize("dtype", NUMBER_TYPES)
def test_every_number_type_computes_and_moves(dtype):
    x, y = integers(0, 6, 3, 4, dtype=dtype), integers(1, 4, 4, dtype=dtype)
    Node("Add", x, y).gives(x + y)
    Node("Mod", x, y, fmod=1).gives(np.fmod(x, y))
    Node("Pow", x, y).gives(x**y)
    Node("Greater", x, y).gives(x > y)
    Node("Clip", x, None, y[0]).gives(np.minimum(x, y[0]))
    Node("Relu", x).gives(x)
    Node("MatMul", x, y).gives(x @ y)
    Node("ReduceSum", x, [0], keepdims=0).gives(x.sum(0, dtype))
    Node("CumSum", x, 1).gives(x.cumsum(1, dtype))
    Node("ArgMax", x, axis=1, keepdims=0).gives(x.argmax(1))
    Node("Pad", x, [0, 1, 0, 2], mode="reflect").gives(np.pad(x, [(0, 0), (1, 2)], "reflect"))
    Node("NonZero", x).gives(np.array(x.nonzero()))
    order = np.argsort(x, axis=1, kind="stable")[:, :3]
    Node("TopK", x, [3], largest=0, outputs=2).gives(np.take_along_axis(x, order, 1), order)


def test_int64_keeps_the_bits_that_a_double_would_lose():
    x = 2**62 + np.int64([1, 3, 2])
    Node("Range", x[0], x[1], 1).gives(x[[0, 2]])
    Node("TopK", x, [2], outputs=2).gives(x[[1, 2]], [1, 2])
    Node("Unique", x).gives(np.sort(x))
    Node("Resize", x, None, None, [6]).gives(x.repeat(2))
    Node("ReduceMax", x).gives(x[1:2])
    Node("Pow", np.int64([3]), np.int64([39])).gives([3**39])


def test_sorting_puts_nan_highest_and_holds_zeros_equal():
    x = np.float32([0.0, np.nan, -0.0, -np.inf, 2, -1])
    Node("TopK", x, [6], outputs=["", "order"]).gives([1, 4, 0, 2, 5, 3])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("bqc,bchw->bqhw", [(2, 3, 4), (2, 4, 5, 6)]),
        ("i,j", [(3,), (4,)]),
        ("ba", [(3, 4)]),
        ("aB", [(3, 4)]),
        ("ii", [(4, 4)]),
        ("iji,jk->ki", [(3, 2, 3), (2, 5)]),
        ("iii->i", [(3, 3, 3)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...,i...->...", [(3, 2, 4), (3, 4)]),
        ("ij,ij->i", [(3, 1), (3, 4)]),
        ("ab,bc,cd,da->", [(2, 3), (3, 4), (4, 5), (5, 2)]),
        ("ab,cb,b->ca", [(2, 3), (4, 3), (3,)]),
        (",i->i", [(), (3,)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
    ],
)
def test_einsum_is_numpys(equation, shapes):
    inputs = [random(*shape) for shape in shapes]
    Node("Einsum", *inputs, equation=equation).gives(np.einsum(equation, *inputs))


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "min", "max"])
def test_scattering_with_negative_indices(reduction):
    data = random(4, 3, 5)
    tuples = np.int64([[[0, -1], [3, 1]], [[-3, 0], [2, 2]]])
    Node("ScatterND", data, tuples, random(2, 2, 5), reduction=reduction).matches_onnxruntime()
    indices = np.int32([[[0, -1], [1, 3]], [[4, 2], [-5, 1]]])
    scatter = Node("ScatterElements", data, indices, random(2, 2, 2), axis=2, reduction=reduction)
    scatter.matches_onnxruntime()


def test_gathering_with_negative_indices():
    data = random(2, 3, 4, 5)
    Node("GatherND", data, integers(-3, 3, 2, 6, 2), batch_dims=1).matches_onnxruntime()
    Node("GatherElements", data, integers(-4, 4, 2, 2, 7, 3), axis=-2).matches_onnxruntime()


@pytest.mark.parametrize("centers", [0, 1])
def test_suppression_among_many_boxes(centers):
    boxes, scores = np.abs(random(2, 300, 4)), random(2, 3, 300)
    limits = [20], np.float32([0.3]), np.float32([0.5])
    Node(
        "NonMaxSuppression", boxes, scores, *limits, center_point_box=centers
    ).matches_onnxruntime()


def test_one_session_serves_outputs_whose_size_depends_on_data():
    session = falconet.Session(Node("NonZero", random(1)).model().SerializeToString())
    for threshold in (0, 9, -9, 1):
        x = np.float32(random(5, 6) > threshold)
        assert_same(session.run({"x0": x})["y0"], np.array(x.nonzero()))
    assert session.report().plans_made == 1


def empty(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


def test_empty_tensors_pass_through():
    Node("Conv", empty(0, 3, 5, 5), random(4, 3, 3, 3)).gives(empty(0, 4, 3, 3))
    Node("ConvTranspose", empty(0, 3, 2, 2), random(3, 4, 2, 2)).gives(empty(0, 4, 3, 3))
    Node("MaxPool", empty(0, 3, 4, 4), kernel_shape=[2, 2]).gives(empty(0, 3, 3, 3))
    Node("Resize", empty(0, 2, 2), None, np.float32([1, 1, 2])).gives(empty(0, 2, 4))
    Node("MatMul", empty(2, 0), empty(0, 3)).gives(empty(2, 3))
    Node("Softmax", empty(3, 0)).gives(empty(3, 0))
    Node("LayerNormalization", empty(0, 3), random(3)).gives(empty(0, 3))
    Node("Concat", empty(2, 0), random(2, 3), axis=1).gives(random(2, 3))
    Node("Gather", random(2, 3), empty(0, dtype=np.int64)).gives(empty(0, 3))
    Node("Reshape", empty(0, 6), [-1, 2, 3]).gives(empty(0, 2, 3))
    Node("TopK", empty(0), [0], outputs=2).gives([], [])
    Node("NonZero", empty(2, 0)).gives([[], []])
    Node("Unique", empty(0), outputs=4).gives([], [], [], [])
    Node("Compress", random(3), np.zeros(3, bool)).gives([])
    Node("ScatterND", random(3), empty(0, 1, dtype=np.int64), empty(0)).gives(random(3))
    Node("ReduceSum", empty(0, 2), [0]).gives([[0, 0]])
    Node("NonMaxSuppression", empty(1, 0, 4), empty(1, 2, 0), [5]).gives(
        empty(0, 3, dtype=np.int64)
    )
    no_regions = empty(0, 4), empty(0, dtype=np.int64)
    Node("RoiAlign", random(1, 2, 3, 3), *no_regions).gives(empty(0, 2, 1, 1))


def test_a_batch_of_none_keeps_its_other_sizes_when_one_is_dynamic():
    Node("Reshape", empty(0, 4, 3), [0, -1]).gives(empty(0, 12))
