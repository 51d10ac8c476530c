"""Each built-in operator, on floats and plain integers, against LiteRT."""

import subprocess

import numpy as np
import pytest

from scripts import document_operators
from single_node import integers, random
from tflite_files import (
    SAME,
    VALID,
    Graph,
    Tensor,
    assert_matches_litert,
    i32,
    options,
    single,
)

F32, I32, I64, BOOL = np.float32, np.int32, np.int64, np.bool_
IMAGE = random(2, 7, 9, 6)
POSITIVE = np.abs(IMAGE) + F32(0.1)
WHOLE = integers(-20, 20, 3, 8, dtype=I32)
DIVISORS = i32(3, -3, 7, -7, 1, -1, 4, -5)
MASK = random(3, 8) > 0
CASES = []


def case(kind, *inputs, **settings):
    CASES.append(pytest.param(kind, inputs, settings, id=f"{kind}-{len(CASES)}"))


def window(table, padding, strides=(1, 1), **fields):
    return options(table, padding=padding, strideH=strides[0], strideW=strides[1], **fields)


# Elementwise

for name in (
    *("ABS", "CEIL", "COS", "ELU", "EXP", "FLOOR", "HARD_SWISH", "LOGISTIC", "NEG", "RELU"),
    *("RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "ROUND", "SIGN", "SIN", "SQUARE", "TANH"),
    *("ZEROS_LIKE", "LOG_SOFTMAX"),
):
    case(name, IMAGE * 4)
case("ROUND", np.arange(-4, 4, 0.5, F32))
for name in ("LOG", "RSQRT", "SQRT"):
    case(name, POSITIVE)
case("LEAKY_RELU", IMAGE, options=options("LeakyRelu", alpha=0.3))
for approximate in (False, True):
    case("GELU", IMAGE, options=options("Gelu", approximate=approximate))
for name in ("ADD", "SUB", "MUL", "DIV"):
    for activation in range(4):
        fused = options(name.title(), fusedActivationFunction=activation)
        case(name, IMAGE * 4, random(9, 1), options=fused)
    case(name, WHOLE, DIVISORS, options=options(name.title()), fed=(0, 1))
for name in ("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "FLOOR_DIV", "FLOOR_MOD"):
    case(name, IMAGE, random(6), fed=(0, 1))
    case(name, WHOLE, DIVISORS)
case("PRELU", IMAGE, random(1, 1, 6))
case("POW", POSITIVE, random(6))
case("POW", IMAGE, F32(3))
case("ADD_N", IMAGE, POSITIVE, IMAGE * 2, fed=(0, 1, 2))
for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
    case(name, WHOLE // 4, DIVISORS, outputs=[BOOL])
    case(name, np.round(IMAGE), F32(1), outputs=[BOOL])
for name in ("LOGICAL_AND", "LOGICAL_OR"):
    case(name, MASK, MASK[0])
case("LOGICAL_NOT", MASK)
case("BITWISE_XOR", WHOLE, DIVISORS)
case("SELECT", MASK, random(3, 8), -random(3, 8), outputs=[F32])
case("SELECT", MASK[0, :3], random(3, 3), -random(3, 3), outputs=[F32])
case("SELECT", MASK[0, :1], F32(2), F32(3), outputs=[F32])
case("SELECT_V2", MASK[0], random(3, 8), F32(7), outputs=[F32])
for source, target in ((IMAGE * 9, I32), (WHOLE, F32), (WHOLE, BOOL), (MASK, F32), (WHOLE, I64)):
    case("CAST", source, outputs=[target])
for target in (np.uint8, np.int16):
    case("CAST", F32([1.7, -1.7, 300.5, 4e4, -4e4]), outputs=[target])
case("DEQUANTIZE", IMAGE.astype(np.float16), outputs=[F32])

# Layers

for padding in (SAME, VALID):
    for strides, dilations in (((1, 1), (1, 1)), ((2, 3), (1, 1)), ((1, 1), (2, 3))):
        shared = {"dilationHFactor": dilations[0], "dilationWFactor": dilations[1]}
        conv = window("Conv2D", padding, strides, fusedActivationFunction=3, **shared)
        case("CONV_2D", IMAGE, random(5, 3, 2, 6), random(5), options=conv)
        for times in (1, 2):
            conv = window("DepthwiseConv2D", padding, strides, depthMultiplier=times, **shared)
            case(
                "DEPTHWISE_CONV_2D",
                IMAGE,
                random(1, 2, 3, 6 * times),
                random(6 * times),
                options=conv,
            )
    conv = window("Conv3D", padding, (1, 2), strideD=2, dilationHFactor=2)
    case("CONV_3D", random(2, 5, 6, 7, 3), random(2, 2, 3, 3, 4), random(4), options=conv)
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
        for size, strides in (((3, 2), (2, 1)), ((7, 9), (7, 9)), ((7, 9), (1, 1))):
            pool = window("Pool2D", padding, strides, filterHeight=size[0], filterWidth=size[1])
            case(name, IMAGE, options=pool)
case("CONV_2D", IMAGE, random(4, 3, 3, 3), random(4), options=window("Conv2D", SAME))
for padding, size in ((SAME, (14, 27)), (SAME, (13, 25)), (VALID, (15, 28)), (VALID, (16, 30))):
    conv = window("TransposeConv", padding, (2, 3), fusedActivationFunction=1)
    inputs = i32(2, *size, 5), random(5, 3, 4, 6), IMAGE, random(5)
    case("TRANSPOSE_CONV", *inputs, options=conv, fed=(2,), outputs=[F32])
for keeps in (False, True):
    dense = options("FullyConnected", keepNumDims=keeps, fusedActivationFunction=1)
    case("FULLY_CONNECTED", IMAGE, random(5, 6), random(5), options=dense)
case("FULLY_CONNECTED", IMAGE, random(5, 7 * 9 * 6), None, options=options("FullyConnected"))
for adj_x in (False, True):
    for adj_y in (False, True):
        sides = random(2, 1, 5, 5), random(3, 5, 5)
        case("BATCH_MATMUL", *sides, options=options("BatchMatMul", adjX=adj_x, adjY=adj_y))
for size in ((14, 18), (3, 20), (1, 1), (21, 6)):
    for corners, centers in ((False, False), (True, False), (False, True)):
        mapping = {"alignCorners": corners, "halfPixelCenters": centers}
        case("RESIZE_BILINEAR", IMAGE, i32(size), options=options("ResizeBilinear", **mapping))
        nearest = options("ResizeNearestNeighbor", **mapping)
        case("RESIZE_NEAREST_NEIGHBOR", IMAGE, i32(size), options=nearest)

# Reductions

for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"):
    for axes, keeps in (([1, 2], True), ([2, 1], False), ([-1, 3, 0], False), (3, True)):
        case(name, IMAGE, i32(axes), options=options("Reducer", keepDims=keeps))
case("SUM", WHOLE, i32([]), options=options("Reducer"))
case("SUM", F32(3), i32([0]), options=options("Reducer"))
case("MEAN", WHOLE, i32([1]), options=options("Reducer"))
for name in ("REDUCE_ANY", "REDUCE_ALL"):
    case(name, MASK, i32([0]), options=options("Reducer"))
for dtype, number in ((I32, 2), (I64, 4)):
    case("ARG_MAX", IMAGE, i32(-1), options=options("ArgMax", outputType=number), outputs=[dtype])
    case("ARG_MIN", WHOLE, i32([0]), options=options("ArgMin", outputType=number), outputs=[dtype])
    case("SHAPE", IMAGE, options=options("Shape", outType=number), outputs=[dtype])
case("CUMSUM", IMAGE, i32(1), options=options("Cumsum"))
case("CUMSUM", WHOLE, i32(-1), options=options("Cumsum", exclusive=True, reverse=True))
case("TOPK_V2", np.round(IMAGE), i32(4), outputs=[F32, I32])
for beta in (1.0, 0.4):
    case("SOFTMAX", IMAGE, options=options("Softmax", beta=beta))
case("L2_NORMALIZATION", IMAGE * (IMAGE[..., :1] > 0), options=options("L2Norm"))
for radius in (2, 9):
    response = options("LocalResponseNormalization", radius=radius, bias=2, alpha=0.3, beta=0.6)
    case("LOCAL_RESPONSE_NORMALIZATION", IMAGE, options=response)

# Shapes and movement

case("RESHAPE", IMAGE, i32(7, -1, 3))
case("RESHAPE", IMAGE, i32(14, 54), fed=(0, 1))
case("RESHAPE", IMAGE, options=options("Reshape", newShape=[-1, 6]))
case("SQUEEZE", random(1, 3, 1, 2), options=options("Squeeze"))
case("SQUEEZE", random(1, 3, 1, 2), options=options("Squeeze", squeezeDims=[-2]))
case("EXPAND_DIMS", WHOLE, i32(-1))
case("RANK", IMAGE, outputs=[I32])
case("BROADCAST_TO", random(3, 1), i32(2, 3, 4))
case("BROADCAST_ARGS", i32(3, 1), i32(2, 1, 4))
case("FILL", i32(2, 3), F32(1.5), fed=(1,), outputs=[F32])
case("RANGE", i32(9), i32(-4), i32(-3))
case("RANGE", F32(0.5), F32(3), F32(0.75))
for axis in (-1, 1):
    case(
        "ONE_HOT",
        WHOLE // 3,
        i32(5),
        F32(2),
        F32(-1),
        options=options("OneHot", axis=axis),
        outputs=[F32],
    )
    case("PACK", WHOLE, -WHOLE, options=options("Pack", valuesCount=2, axis=axis))
case("UNPACK", WHOLE, options=options("Unpack", num=3, axis=-2), outputs=[I32] * 3)
case("TRANSPOSE", IMAGE, i32(2, 0, 3, 1))
for axis in (0, 1, 2, -1):
    case("CONCATENATION", IMAGE, POSITIVE, options=options("Concatenation", axis=axis))
case("SPLIT", i32(-1), IMAGE, options=options("Split", numSplits=3), fed=(1,), outputs=[F32] * 3)
case(
    "SPLIT_V",
    IMAGE,
    i32(2, -1, 3),
    i32(2),
    options=options("SplitV", numSplits=3),
    outputs=[F32] * 3,
)
case("SLICE", IMAGE, i32(1, 2, 0, 3), i32(1, -1, 4, 2))
for starts, ends, steps, masks in (
    ([0, 1, -2, 5], [2, 99, 0, -99], [1, 2, -3, -1], {}),
    ([1, 3, 4, 0], [0, 0, 0, 2], [1, -1, 2, 1], {"beginMask": 0b0011, "endMask": 0b0111}),
    ([0, -2], [1, -1], [1, 1], {"shrinkAxisMask": 0b10}),
    ([0, 0, 1], [0, 0, 4], [1, 1, 2], {"ellipsisMask": 0b01, "newAxisMask": 0b10}),
    ([1, 0, 3], [2, 0, 4], [1, 1, 1], {"ellipsisMask": 0b10, "shrinkAxisMask": 0b101}),
    ([0, 2, 1, 1], [1, 3, 4, 2], [1, 1, 1, 1], {"offset": True}),
    ([-2, -3, 5, 4], [2, 3, -3, 2], [1, 1, -1, 1], {"offset": True, "beginMask": 0b1000}),
    ([0, -99], [2, 0], [1, -1], {"endMask": 0b10}),
):
    sliced = options("StridedSlice", **masks)
    case("STRIDED_SLICE", IMAGE, i32(starts), i32(ends), i32(steps), options=sliced)
MARGINS = i32([0, 1], [2, 0], [1, 3], [0, 2])
case("PAD", IMAGE, MARGINS)
case("PAD", WHOLE, MARGINS[:2].astype(I64))
case("PADV2", IMAGE, MARGINS, F32(-3))
for mode in (0, 1):
    case("MIRROR_PAD", IMAGE, MARGINS, options=options("MirrorPad", mode=mode))
case("TILE", WHOLE, i32(2, 3))
case("REVERSE_V2", IMAGE, i32(1, 2))
case("DEPTH_TO_SPACE", random(2, 3, 5, 12), options=options("DepthToSpace", blockSize=2))
case("SPACE_TO_DEPTH", random(2, 6, 9, 2), options=options("SpaceToDepth", blockSize=3))
case("SPACE_TO_BATCH_ND", IMAGE, i32(2, 3), i32([1, 0], [1, 2]))
case("BATCH_TO_SPACE_ND", random(12, 3, 4, 2), i32(2, 3), i32([1, 0], [1, 2]))

# Indexing

for axis, batch_axes in ((0, 0), (-1, 0), (1, 1), (2, 1)):
    gather = options("Gather", axis=axis, batchDims=batch_axes)
    case("GATHER", IMAGE, integers(0, 2, 2, 3, dtype=I32), options=gather, fed=(0, 1))
case("GATHER", IMAGE, i32(5, 0, 3), options=options("Gather", axis=3))
case("EMBEDDING_LOOKUP", i32(2, 0, 2), random(4, 5), outputs=[F32])
case("GATHER_ND", IMAGE, i32([1, 4], [0, 6]), fed=(0, 1))
case("SCATTER_ND", i32([1, 2], [0, 1], [1, 2]), random(3, 4), i32(2, 3, 4), outputs=[F32])
case("DYNAMIC_UPDATE_SLICE", IMAGE, random(1, 3, 4, 6), i32(1, 6, -2, 0), fed=(0, 1, 2))
case("REVERSE_SEQUENCE", IMAGE, i32(3, 9), options=options("ReverseSequence", seqDim=2, batchDim=0))
case("WHERE", MASK, outputs=[I64])


@pytest.mark.parametrize(("kind", "inputs", "settings"), CASES)
def test_an_operator_gives_what_litert_gives(kind, inputs, settings):
    assert_matches_litert(single(kind, *inputs, **settings))


def takes_image(parameters):
    _, inputs, settings = parameters.values
    first = inputs[settings.get("fed", [0])[0]]
    return (first.dtype, first.shape) == (IMAGE.dtype, IMAGE.shape)


@pytest.mark.parametrize(("kind", "inputs", "settings"), [*filter(takes_image, CASES)])
def test_it_gives_the_same_after_a_layer_that_puts_the_channels_first(kind, inputs, settings):
    settings = dict(settings)
    inputs = list(inputs)
    number = settings.pop("fed", [0])[0]
    graph = Graph(Tensor(inputs[number]))
    unchanged = window("Pool2D", VALID, filterHeight=1, filterWidth=1)
    inputs[number] = graph.add("MAX_POOL_2D", *graph.inputs, options=unchanged)
    graph.add(kind, *inputs, **settings)
    assert_matches_litert(graph)


@pytest.mark.skipif(not document_operators.LISTER.exists(), reason="the C++ tests are not built")
def test_every_operator_has_a_case(request):
    listing = subprocess.run(
        [document_operators.LISTER], capture_output=True, text=True, check=True
    )
    rows = [line.split("\t") for line in listing.stdout.splitlines()]
    tests = "".join(path.read_text() for path in request.path.parent.glob("test_*.py"))
    assert not [name for domain, name, _ in rows if domain == "tflite" and f'"{name}"' not in tests]
