"""Values between the nodes of a half-precision model stay float32, unless the model casts them."""

import ml_dtypes
import numpy as np
import pytest

from editing import parse
from single_node import DEVICES, Node, assert_same, run_falconet

pytestmark = pytest.mark.parametrize("device", DEVICES)

X = np.float16([3000, 1, 2, 3])
BODY = "body = a (int64 i, bool c, float16[] p) => (bool d, float16[] q) { d = Identity (c) "

# Each leads from `squares`, which overflow float16, to `same`, which holds them again.
DETOURS = {
    "nothing": "same = Identity (squares)",
    "a cast to the same type": "same = Cast <to = 10> (squares)",
    "views": "a = Unsqueeze (squares, zeros)  b = Transpose (a)  same = Reshape (b, four)",
    "a concatenation": "a = Concat <axis = 0> (squares, x)  same = Slice (a, zeros, four)",
    "a lookup": "same = Gather (squares, places)",
    "a scatter": "same = ScatterElements (x, places, squares)",
    "a matmul": "a = EyeLike (square)  same = MatMul (squares, a)",
    "a sequence": "a = SequenceConstruct (x, squares)  same = SequenceAt (a, one)",
    "a later stage": "a = NonZero (x)  b = Reshape (a, four)  same = Gather (squares, b)",
    "a size that data decides": "a = Equal (x, x)  same = Compress (squares, a)",
    "a branch": """a = ReduceMax <keepdims = 0> (x)  b = Cast <to = 9> (a)
        same = If <then_branch = t () => (float16[] p) { p = Abs (squares) },
                   else_branch = e () => (float16[] q) { q = Neg (x) }> (b)""",
    "a loop's state": f"same = Loop <{BODY} q = Abs (p) }}> (two, , squares)",
    "a loop's capture": f"same = Loop <{BODY} q = Max (p, squares) }}> (two, , x)",
    "a scan": """same = Scan <num_scan_inputs = 1,
        body = a (float16 p) => (float16 q) { q = Abs (p) }> (squares)""",
}
CONSTANTS = {"zeros": [0], "four": [4], "places": [0, 1, 2, 3], "one": 1, "two": 2}


def run(nodes, device, outputs="float16[4] y", is_fed=True):
    constants = CONSTANTS | {"square": np.zeros((4, 4), np.float16)} | ({} if is_fed else {"x": X})
    text = f"g ({'float16[4] x' if is_fed else ''}) => ({outputs}) {{ {nodes} }}"
    return run_falconet(parse(text, **constants), {"x": X} if is_fed else {}, device)


@pytest.mark.parametrize("detour", DETOURS)
@pytest.mark.parametrize("is_fed", [True, False])
def test_squares_do_not_overflow_on_their_way_through(detour, is_fed, device):
    (y,) = run(f"squares = Mul (x, x)  {DETOURS[detour]}  y = Sqrt (same)", device, is_fed=is_fed)
    assert_same(y, X, tolerance=0)


@pytest.mark.parametrize("detour", DETOURS)
def test_an_output_is_rounded_only_for_the_caller(detour, device):
    nodes = f"squares = Mul (x, x)  {DETOURS[detour]}  y = Sqrt (same)"
    outputs = run(nodes, device, "float16[4] y, float16[4] squares, float16[4] same")
    assert_same(outputs[0], X, tolerance=0)
    for squares in outputs[1:]:
        assert_same(squares, np.float16([np.inf, 1, 4, 9]), tolerance=0)


def test_an_rms_norm(device):
    nodes = "a = Pow (x, two)  b = ReduceMean (a)  c = Sqrt (b)  y = Div (x, c)"
    assert_same(run(nodes, device)[0], (X / np.sqrt(np.mean(X.astype(float) ** 2))).astype(X.dtype))


@pytest.mark.parametrize("cast", ["Cast <to = 10> (wide)", "CastLike (wide, x)"])
def test_a_cast_rounds(cast, device):
    (y,) = run(f"a = Mul (x, x)  wide = Cast <to = 1> (a)  b = {cast}  y = Sqrt (b)", device)
    assert_same(y, np.float16([np.inf, 1, 2, 3]), tolerance=0)


def test_a_cast_to_float32_and_a_bit_cast_see_what_they_should(device):
    nodes = "a = Mul (x, x)  wide = Cast <to = 1> (a)  bits = BitCast <to = 4> (a)"
    wide, bits = run(nodes, device, "float[4] wide, uint16[4] bits")
    assert wide.tolist() == [9e6, 1, 4, 9]
    assert bits.tolist() == np.float16([np.inf, 1, 4, 9]).view(np.uint16).tolist()


def test_bfloat16_keeps_its_digits(device):
    text = "g (bfloat16[1] x, bfloat16[1] z) => (bfloat16[1] y) { a = Add (x, z)  y = Sub (a, z) }"
    feeds = {"x": np.ones(1, ml_dtypes.bfloat16), "z": np.full(1, 4096, ml_dtypes.bfloat16)}
    assert run_falconet(parse(text), feeds, device)[0].tolist() == [1]


def test_running_sums_are_not_rounded_on_the_way(device):
    node = Node("CumSum", np.ones(4096, np.float16), np.int64(0))
    assert run_falconet(node.model(), node.feeds, device)[0][-1] == 4096
    inputs = np.zeros(1, np.float16), np.zeros(4096, np.int64), np.ones(4096, np.float16)
    node = Node("ScatterElements", *inputs, reduction="add")
    assert run_falconet(node.model(), node.feeds, device)[0].tolist() == [4096]
