"""Copy, fill, convert and arithmetic, against NumPy and Python's own integers."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import falconet
from falconet import Tensor

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, of overflow.
rng = np.random.default_rng(0)


def computed(device, operation, shape, dtype, *operands, quantization=None, **options):
    out = Tensor(Tensor.zeros(shape, dtype, device=device), quantization=quantization)
    return operation(*operands, out=out, **options).numpy()


def assert_same_bits(actual, expected):
    """Any NaN matches any other."""
    is_nan = np.isnan(expected.astype(np.float64))
    assert_array_equal(np.isnan(actual.astype(np.float64)), is_nan)
    bits = f"u{expected.itemsize}"
    assert_array_equal(actual.view(bits)[~is_nan], expected.view(bits)[~is_nan])


def saturated(values, dtype):
    limits = np.iinfo(dtype)
    exact = [0 if x != x else round(min(max(x, limits.min), limits.max)) for x in values]
    return np.array(exact, dtype)


def interesting(dtype, count=150):
    if dtype in FLOATS:
        edges = [0, -0.0, 0.5, 1.5, 2.5, -0.5, 127.5, 254.5, 255.5, 32767.5, 65504, 65520, 1e-7]
        edges += [2.0**31, -(2.0**31), 2.0**32, 2.0**63, 2.0**64, 1e-40, np.inf, -np.inf, np.nan]
        spread = rng.normal(size=count) * 10 ** rng.uniform(-3, 6, count)
        return np.float32([*edges, *spread]).astype(dtype)
    limits = np.iinfo(dtype)
    spread = rng.integers(limits.min, limits.max, count, dtype) >> rng.integers(
        0, limits.bits, count, dtype
    )
    return np.array([limits.min, limits.min + 1, limits.max, limits.max - 1, 0, 1, *spread], dtype)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_half_and_every_tie_between_two_converts_exactly(device, dtype):
    halves = np.arange(65536, dtype=np.uint16).view(np.dtype(getattr(ml_dtypes, dtype, dtype)))
    floats = halves.astype(np.float32)
    assert_same_bits(computed(device, falconet.convert, [65536], "float32", halves), floats)

    ties = ((floats[:-1].astype(np.float64) + floats[1:]) / 2).astype(np.float32)
    past_the_last = np.float32([65520, -65520, 3.3961775e38, -3.3961775e38])
    ties = np.concatenate([ties, past_the_last])
    odd_nans = np.uint32([0x7F800001, 0xFF800001, 0x7FFFFFFF, 0xFFFFFFFF]).view(np.float32)
    beside = [np.nextafter(ties, np.float32(end)) for end in (-np.inf, np.inf)]
    given = np.concatenate([floats, ties, *beside, odd_nans])
    narrowed = computed(device, falconet.convert, given.shape, dtype, given)
    assert_same_bits(narrowed, given.astype(halves.dtype))


@pytest.mark.parametrize("source", INTEGERS + FLOATS)
def test_each_pair_of_types_converts_by_the_rule(device, source):
    x = interesting(source)
    for target, (scale, shift) in itertools.product(INTEGERS + FLOATS, [(1, 0), (0.3, -1.7)]):
        sizes = [np.dtype(each).itemsize for each in (source, target)]
        are_wide = 8 in sizes or (min(sizes) == 4 and {source, target} <= set(INTEGERS))
        wide = np.float64 if are_wide else np.float32
        if scale == 1:
            real = x.astype(np.float64) if source in FLOATS else x
        else:
            real = x.astype(wide) * wide(scale) + wide(shift)
        expected = saturated(real.tolist(), target) if target in INTEGERS else real.astype(target)
        actual = computed(device, falconet.convert, x.shape, target, x, scale=scale, shift=shift)
        assert_same_bits(actual, expected)


def test_the_product_is_rounded_before_the_shift(device):
    x = np.full(40, 1 + 2**-12, np.float32)
    options = {"scale": 1 + 2**-12, "shift": -1 - 2**-11}  # A fused one would leave 2**-24.
    assert not computed(device, falconet.convert, x.shape, "float32", x, **options).any()


def test_bools_convert_as_truths(device):
    x = np.float32([0, -0.0, 0.1, np.nan, -3])
    truths = computed(device, falconet.convert, x.shape, "bool", x)
    assert truths.tolist() == [False, False, True, True, True]
    odd = np.uint8([0, 1, 200]).view(bool)
    assert computed(device, falconet.convert, [3], "float32", odd, scale=2).tolist() == [0, 2, 2]


def test_convert_quantizes_and_dequantizes(device):
    x = np.float32([-100, -0.25, 0.25, 0.75, 100])
    steps = computed(device, falconet.convert, [5], "int8", x, quantization=(0.5, 3))
    assert steps.tolist() == [-128, 3, 3, 5, 127]
    real = falconet.convert(Tensor(steps, quantization=(0.5, 3)), dtype="float32")
    assert real.numpy().tolist() == [-65.5, 0, 0, 1, 62]


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize(
    "steps",
    [
        [(2**-4, 128), (2**-3, 7), (2**-1, 131)],  # Many ties, and an odd zero point.
        [(0.0235, 114), (0.0171, 0), (0.0412, 97)],
        [(3.0, 255), (700.0, 0), (1e-4, 1)],
    ],
)
def test_quantized_multiply_on_all_pairs(device, dtype, steps):
    lowest = np.iinfo(dtype).min
    steps = [(float(np.float32(scale)), zero + lowest) for scale, zero in steps]
    (scale_a, zero_a), (scale_b, zero_b), (scale, zero) = steps
    a, b = np.mgrid[lowest : lowest + 256, lowest : lowest + 256]
    real = (a - zero_a) * scale_a * (b - zero_b) * scale_b / scale
    given = [Tensor(x.astype(dtype), quantization=q) for x, q in zip((a, b), steps, strict=False)]
    # Where a tie is within float32's rounding but is not exact, either neighbour is right.
    is_clear = (abs(real % 1 - 0.5) > 1e-4) | (real % 1 == 0.5)
    expected = np.clip(np.rint(real) + zero, lowest, lowest + 255)
    for operands in given, [given[0][:, :1], given[1][0]]:
        actual = computed(
            device, falconet.multiply, a.shape, dtype, *operands, quantization=steps[2]
        )
        assert_array_equal(actual[is_clear], expected[is_clear])
        assert abs(actual - expected).max() <= 1


@pytest.mark.parametrize("name", ["add", "subtract", "multiply"])
@pytest.mark.parametrize(("dtype", "zero"), [("uint8", 9), ("int8", -9), ("int16", 0)])
def test_quantized_arithmetic_follows_the_real_numbers(device, name, dtype, zero):
    a, b = np.clip(interesting(dtype), -2000, 2000, dtype="int64").astype(dtype), interesting(dtype)
    real = getattr(np, name)((a.astype(int) - zero) / 4, b / 16) * 2
    operands = Tensor(a, quantization=(0.25, zero)), Tensor(b, quantization=(1 / 16, 0))
    actual = computed(
        device, getattr(falconet, name), a.shape, dtype, *operands, quantization=(1, zero), scale=2
    )
    assert_array_equal(actual, saturated(np.rint(real) + zero, dtype))


@pytest.mark.parametrize("name", ["add", "subtract", "multiply"])
@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("overflow", ["saturate", "wrap"])
def test_integers_combine_exactly(device, name, dtype, overflow):
    a, b = (x.ravel() for x in np.meshgrid(interesting(dtype, 25), interesting(dtype, 25)))
    exact = getattr(np, name)(a.astype(object), b.astype(object))
    bits = np.iinfo(dtype).bits
    scales = [Fraction(1)] + [Fraction(1, n) for n in (2, 256, 2**15) if bits < 64]
    for scale in scales + [Fraction(1, 255)] * (bits < 32):
        whole = [(round if scale.denominator == 255 else int)(x * scale) for x in exact]
        wrapped = np.array([x % 2**bits for x in whole], f"uint{bits}").view(dtype)
        options = {"scale": float(scale), "overflow": overflow}
        actual = computed(device, getattr(falconet, name), a.shape, dtype, a, b, **options)
        assert_array_equal(actual, wrapped if overflow == "wrap" else saturated(whole, dtype))


@pytest.mark.parametrize("name", ["add", "subtract", "multiply"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_combine_as_in_numpy(device, name, dtype):
    a, b = interesting(dtype)[:, None], interesting(dtype)
    actual = computed(device, getattr(falconet, name), [len(a), len(b)], dtype, a, b)
    assert_same_bits(actual, getattr(np, name)(a, b))


@pytest.mark.parametrize(
    "shapes",
    [
        ((2, 3), (1, 3)),
        ((5, 2), (2,)),
        ((1, 2, 1), (2, 2, 2)),
        ((2, 3, 5, 4), (2, 1, 5, 4)),
        ((40, 50, 3), (3,)),
        ((40, 50, 3), (40, 50, 1)),
        ((0, 3), (3,)),
        ((), (500,)),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_operands_broadcast(shapes, dtype):
    a, b = (rng.integers(0, 15, shape).astype(dtype) for shape in shapes)
    assert_array_equal(falconet.multiply(a, b), a * b, strict=True)
    assert_array_equal(falconet.add(b, a), a + b, strict=True)


def test_types_may_differ_and_numbers_take_the_arrays():
    x = np.uint8([3, 200])
    assert falconet.multiply(x, x, np.empty(2, np.int16)).tolist() == [9, 32767]
    assert_array_equal(falconet.multiply(x, 1.5), np.uint8([4, 255]), strict=True)
    assert_array_equal(falconet.subtract(100, x), np.uint8([97, 0]), strict=True)
    assert falconet.add(x, -10, overflow="wrap").tolist() == [249, 190]


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5, 40])
def test_masks_select_pixels_or_elements(device, dtype, channels):
    source, before = (rng.integers(1, 99, (9, 75, channels)).astype(dtype) for _ in range(2))
    colour = np.arange(channels).astype(dtype)
    for shape in (9, 70), (9, 70, 1), (9, 70, channels):
        mask = rng.choice(np.uint8([0, 0, 1, 128]), shape)
        chosen = mask.reshape(9, 70, -1) != 0
        out = Tensor(before).to(device)
        falconet.copy(source[:, :70], out[:, 2:72], mask=mask)
        expected = before.copy()
        np.copyto(expected[:, 2:72], source[:, :70], where=chosen)
        assert_array_equal(out.numpy(), expected)
        falconet.fill(out[:, :70], colour, mask=chosen)
        np.copyto(expected[:, :70], colour, where=chosen)
        assert_array_equal(out.numpy(), expected)
        fresh = falconet.copy(source[:, :70], mask=mask)
        assert_array_equal(fresh, source[:, :70] * chosen)


def test_fill_converts_its_values():
    assert falconet.fill(np.empty((1, 4), np.uint8), (-1, 2.5, 300, np.nan)).tolist() == [
        [0, 2, 255, 0]
    ]
    assert falconet.fill(np.empty(2, np.int64), (2**62 + 1, -(2**70))).tolist() == [
        2**62 + 1,
        -(2**63),
    ]
    quantized = Tensor(np.empty(1, np.uint8), quantization=(0.5, 10))
    assert falconet.fill(quantized, 3).numpy().tolist() == [16]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (np.s_[1:], np.s_[:-1]),
        (np.s_[:, :-3], np.s_[:, 3:]),
        (np.s_[::-1], np.s_[:]),
        (np.s_[4], np.s_[:]),
    ],
)
def test_operands_may_overlap(source, target):
    x = rng.integers(0, 99, (50, 50)).astype(np.float32)
    expected = x.copy()
    for _ in range(2):
        expected[target] = expected[source].copy()
        falconet.copy(x[source], x[target])
        expected += expected.T.copy()
        falconet.add(x, x.T, x)
    assert_array_equal(x, expected)


def test_a_conversion_may_widen_in_place():
    memory = np.arange(4000).astype(np.uint8)
    expected = memory[:1000].astype(np.float32)
    assert_array_equal(falconet.convert(memory[:1000], memory.view(np.float32)), expected)


def test_tensors_past_the_caches_are_written_whole():
    source = rng.integers(0, 256, 9_000_003, np.uint8)
    out = np.zeros(source.size + 2, np.float32)
    falconet.convert(source, out[1:-1], scale=2)
    assert_array_equal(out, np.pad(source * np.float32(2), 1))
    assert_array_equal(falconet.copy(out[1:]), out[1:])
    falconet.fill(out[1:-1].reshape(-1, 3), (1, 2, 3))
    assert_array_equal(out, np.pad(np.tile(np.float32([1, 2, 3]), source.size // 3), 1))


def test_sources_in_any_byte_order_and_alignment_are_read():
    values = np.arange(50, dtype=np.float32)
    unaligned = np.frombuffer(b"\0" + values.tobytes(), np.float32, offset=1)
    for source in values.astype(">f4"), unaligned, values.tolist():
        assert_array_equal(falconet.convert(source, dtype="float32"), values)


def test_threads_share_the_plans():
    def work(number):
        x = np.full((number % 80 + 1, 999), number, np.float32)
        return falconet.convert(x.T, dtype="int16", scale=2).max()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(400))) == list(range(0, 800, 2))


BYTES = np.zeros((2, 3), np.uint8)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: falconet.copy(BYTES, np.zeros((2, 3))), "convert it instead"),
        (lambda: falconet.copy(BYTES, BYTES.T.copy()), r"cannot broadcast \[2,3\] to \[3,2\]"),
        (lambda: falconet.copy(BYTES, mask=np.zeros(2)), "bytes or bools"),
        (lambda: falconet.copy(BYTES, [0, 0, 0]), "out must be an array"),
        (lambda: falconet.copy(None), "null tensor"),
        (lambda: falconet.copy(np.zeros(2, complex)), "complex128"),
        (lambda: falconet.fill(np.zeros(2, ">f4"), 1), "byte order"),
        (lambda: falconet.fill(np.broadcast_to(BYTES, (2, 2, 3)), 1), "read-only"),
        (lambda: falconet.fill(BYTES, (1, 2)), "with 2 values"),
        (lambda: falconet.fill(BYTES, "red"), "a number"),
        (lambda: falconet.convert(BYTES), "out= or dtype="),
        (lambda: falconet.convert(BYTES, dtype="text"), "dtype must be"),
        (lambda: falconet.add(BYTES, np.zeros(3)), "give a destination"),
        (lambda: falconet.add(BYTES, BYTES, overflow="clip"), "saturate, wrap"),
        (lambda: falconet.add(Tensor(BYTES, quantization=(0, 0)), BYTES), "positive scale"),
        (
            lambda: falconet.add(Tensor(BYTES, quantization=(1, 0)), 1, overflow="wrap"),
            "cannot wrap",
        ),
    ],
)
def test_a_wrong_call_names_its_cause(call, reason):
    with pytest.raises(falconet.Error, match=reason):
        call()
