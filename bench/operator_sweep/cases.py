"""The table of cases: each operator, in the types and at the sizes that real models use."""

from collections.abc import Iterator

import numpy as np
import onnx.parser
from onnx import numpy_helper

from bench.operator_sweep.notation import (
    Fed,
    Op,
    boolean,
    code,
    f16,
    f32,
    f64,
    i8,
    i32,
    i64,
    microsoft,
    op,
    u8,
    u32,
    weights,
)

Cases = Iterator[Op]

FEATURES = (1, 64, 80, 80)  # A detector's feature map.
PICTURE = (1, 3, 480, 640)
MASK = (1, 1, 512, 512)
VOLUME = (1, 16, 24, 32, 32)
TOKENS = (1, 512, 768)
SOUND = (1, 128, 4000)
ANCHORS = (1, 8400, 80)
VOCABULARY = 32000


def unary() -> Cases:
    x = f32(*FEATURES)
    kinds = (
        "Abs Neg Sign Floor Ceil Round Exp Sin Cos Tan Atan Sinh Cosh Tanh Asinh Erf IsNaN IsInf "
        "Relu LeakyRelu Elu Selu Celu Sigmoid HardSigmoid HardSwish Softplus Softsign Mish Gelu "
        "ThresholdedRelu Shrink Identity Dropout"
    )
    yield from (Op(kind, x) for kind in kinds.split())
    yield from (Op(kind, x.within(-0.99, 0.99)) for kind in ("Asin", "Acos", "Atanh"))
    for kind in ("Log", "Sqrt", "Reciprocal", "Acosh"):
        yield Op(kind, x.within(1, 9))
    yield from (Op(kind, f32(1, 72000, 9).within(-1e5, 1e5)) for kind in ("Sin", "Cos"))
    yield op.Gelu(f32(*TOKENS), approximate="tanh")
    yield op.Clip(x, 0.0, 6.0)
    yield op.PRelu(x, weights(64, 1, 1))
    yield op.Swish(x, opset=24)
    yield from (microsoft.QuickGelu(x), microsoft.FastGelu(x), microsoft.Gelu(x))
    yield microsoft.BiasGelu(f32(*TOKENS), weights(768))
    for kind in ("Abs", "Neg", "Floor", "Exp", "Sin", "Tanh", "Sigmoid", "Relu"):
        yield from (Op(kind, each(*MASK)) for each in (f16, f64))
    yield from (Op(kind, f64(*MASK).within(1, 9)) for kind in ("Log", "Sqrt", "Reciprocal"))
    for kind in ("Abs", "Neg", "Sign", "BitwiseNot"):
        yield from (Op(kind, each(*MASK)) for each in (i32, i64))
    for each in (u8, i32, i64, f64):
        yield op.Clip(each(*MASK), np.array(1, each().dtype), np.array(50, each().dtype))
    yield op.Not(boolean(*MASK))


def binary() -> Cases:
    for kind in ("Add", "Sub", "Mul", "Div", "Min", "Max", "Equal", "Less", "GreaterOrEqual"):
        for each in (f32, f64, i32, i64, u8):
            yield Op(kind, each(*MASK), each(*MASK).within(1, 9))
    for each in (f32, i64):
        for other in ((), (64, 1, 1), (80,), (1, 1, 80, 80)):
            yield op.Mul(each(*FEATURES), each(*other))
        yield op.Add(each(512, 1), each(1, 512))
        yield op.LessOrEqual(each(512, 1), each(1, 512))
        yield op.Greater(each(*ANCHORS), each())
        yield op.Sub(each(8400, 1, 4), each(1, 20, 4))
    yield from (Op(kind, f16(*FEATURES), f16(*FEATURES)) for kind in ("Add", "Mul", "Less"))
    yield from (Op(kind, *(f32(*FEATURES) for _ in range(3))) for kind in ("Sum", "Mean", "Max"))
    positive = f32(*MASK).within(0.1, 4)
    yield from (op.Pow(positive, power) for power in (2.0, 3.0, 0.5, -0.5, -1.0, 2.2, 4.0))
    yield from (op.Pow(positive, f32(*MASK)), op.Pow(10000.0, f32(*MASK)))
    yield op.Pow(f64(*MASK).within(0.1, 4), f64(*MASK))
    yield op.Pow(i64(*MASK).within(1, 9), i64(*MASK).within(0, 5))
    yield from (op.Mod(each(*MASK), each().within(1, 9), fmod=1) for each in (f32, f64, i32))
    yield from (op.Mod(each(*MASK), each().within(2, 90)) for each in (i32, i64, u8))
    yield from (op.Div(each(*MASK), np.array(80, each().dtype)) for each in (i32, i64))
    yield from (Op(kind, boolean(*MASK), boolean(*MASK)) for kind in ("And", "Or", "Xor", "Equal"))
    yield op.And(boolean(512, 1), boolean(1, 512))
    for kind in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"):
        yield from (Op(kind, each(*MASK), each(*MASK)) for each in (u8, i32, i64))
    for each, direction in ((u8, "RIGHT"), (u32, "LEFT")):
        yield op.BitShift(each(*MASK), each().within(1, 7), direction=direction)
    for each in (f32, f64, i32, i64, u8):
        yield op.Where(boolean(*MASK), each(*MASK), each(*MASK))
    yield op.Where(boolean(1, 1, 256, 256), f32(1, 12, 256, 256), -1e4)


def conversions() -> Cases:
    yield op.BitCast(f32(*FEATURES), to=code(i32), opset=26)
    types = (f32, f16, f64, i32, i64, u8, boolean)
    for source in types:
        x = source(*MASK) if source is boolean else source(*MASK).within(0, 100)
        yield from (op.Cast(x, to=code(target)) for target in types if target is not source)
    yield op.CastLike(i8(*MASK), 0.0)
    scale, zero = np.float32(0.05), np.uint8(128)
    yield op.QuantizeLinear(f32(*FEATURES), scale, zero)
    yield op.DequantizeLinear(u8(*FEATURES), scale, zero)
    scales, zeros = weights(64).within(0.02, 0.1), np.zeros(64, np.int8)
    yield op.QuantizeLinear(f32(*FEATURES), scales, zeros)
    yield op.DequantizeLinear(i8(*FEATURES), scales, zeros)
    yield op.DynamicQuantizeLinear(f32(*TOKENS), outputs=3)


def reductions() -> Cases:
    for kind in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"):
        for shape, axes in ((FEATURES, [2, 3]), (FEATURES, [1]), (TOKENS, [-1])):
            yield Op(f"Reduce{kind}", f32(*shape).within(0.99, 1.01), axes)
    yield op.ReduceLogSum(f32(*TOKENS).within(1, 2), [-1])
    for kind in ("ReduceSum", "ReduceMax"):
        yield from (Op(kind, f32(*ANCHORS)), Op(kind, f32(100000, 3), [1]))
        yield from (Op(kind, f32(*ANCHORS), [2]), Op(kind, f32(100000, 3), [0]))
        for each in (i32, i64, f64):
            yield from (Op(kind, each(512, 512), [axis]) for axis in (0, 1))
    yield from (op.ReduceMax(each(512, 512), [1]) for each in (u8, boolean, f16))
    yield from (op.ReduceMean(each(512, 512), [1]) for each in (f16, f64, i32))
    yield op.ReduceProd(i64(512, 512).within(1, 2), [1])
    for kind in ("ArgMax", "ArgMin"):
        yield from (Op(kind, f32(*ANCHORS), axis=2), Op(kind, f32(1, 21, 256, 256), axis=1))
        yield Op(kind, f32(8, VOCABULARY), axis=1)
    yield from (op.ArgMax(each(512, 512), axis=1) for each in (i32, u8, f64))
    yield op.ArgMax(f32(100000, 2), axis=1)
    yield op.ArgMax(f32(*ANCHORS), axis=2, select_last_index=1)
    for each in (f32, i32, i64, f64):
        yield from (op.CumSum(each(512, 512), axis) for axis in (0, 1))
    yield from (op.CumSum(f32(1, 72000, 9), 1), op.CumSum(f32(200000), 0))
    yield op.CumSum(f32(512, 512), 1, exclusive=1, reverse=1)
    yield op.CumProd(f32(512, 512).within(0.99, 1.01), 1, opset=26)


def normalizations() -> Cases:
    for kind in ("Softmax", "LogSoftmax", "Hardmax"):
        yield from (Op(kind, f32(1, 12, 197, 197)), Op(kind, f32(8, VOCABULARY)))
        yield from (Op(kind, f32(1, 21, 128, 128), axis=1), Op(kind, f32(100000, 2)))
    yield from (op.Softmax(each(512, 512)) for each in (f16, f64))
    for shape in (TOKENS, (1, 16384, 32)):
        yield op.LayerNormalization(f32(*shape), weights(shape[-1]), weights(shape[-1]))
    yield op.LayerNormalization(f16(*TOKENS), weights(768, of=f16), weights(768, of=f16))
    yield op.RMSNormalization(f32(*TOKENS), weights(768), opset=23)
    yield microsoft.SkipLayerNormalization(f32(*TOKENS), f32(*TOKENS), weights(768), weights(768))
    for sizes in (FEATURES, SOUND, VOLUME):
        x, scale, bias = f32(*sizes), weights(sizes[1]), weights(sizes[1])
        yield op.InstanceNormalization(x, scale, bias)
        yield op.GroupNormalization(x, scale, bias, num_groups=8)
        yield op.BatchNormalization(x, scale, bias, weights(sizes[1]), scale.within(1, 2))
    yield from (op.LpNormalization(f32(*TOKENS), p=p) for p in (1, 2))
    yield op.LpNormalization(f32(*FEATURES), axis=1)
    yield op.MeanVarianceNormalization(f32(*FEATURES))
    yield op.LRN(f32(1, 96, 55, 55), size=5)
    labels = i64(256).within(0, 1000)
    yield op.SoftmaxCrossEntropyLoss(f32(256, 1000), labels)
    yield op.NegativeLogLikelihoodLoss(f32(256, 1000), labels)


def movement() -> Cases:
    for each in (f32, u8, i64):
        yield op.Transpose(each(*PICTURE), perm=[0, 2, 3, 1])
        yield op.Transpose(each(1, 480, 640, 3), perm=[0, 3, 1, 2])
        yield op.Transpose(each(*TOKENS), perm=[0, 2, 1])
        yield op.Concat(each(*FEATURES), each(*FEATURES), axis=1)
        yield op.Expand(each(1, 1, 512), [12, 128, 512])
    yield op.Transpose(f32(1, 512, 12, 64), perm=[0, 2, 1, 3])
    yield op.Transpose(f32(1, 8, 7, 8, 7, 96), perm=[0, 1, 3, 2, 4, 5])
    yield op.Concat(*(f32(100000, 1) for _ in range(4)), axis=1)
    yield op.Split(f32(1, 512, 2304), axis=2, num_outputs=3, outputs=3)
    yield op.Split(f32(100000, 4), axis=1, num_outputs=4, outputs=4)
    yield op.Slice(f32(*PICTURE), [0, 0], [480, 640], [2, 3], [2, 2])
    yield op.Slice(f32(*TOKENS), [-1], [-9999], [2], [-1])
    yield op.Slice(f32(*FEATURES), [16], [48], [1])
    yield from (op.Tile(f32(1, 64, 40, 40), [1, 1, 2, 2]), op.Tile(f32(1, 300, 1), [1, 1, 1024]))
    yield from (op.Reshape(f32(*FEATURES), [64, -1]), op.Flatten(f32(*FEATURES)))
    yield from (op.Squeeze(f32(*FEATURES), [0]), op.Unsqueeze(f32(*FEATURES), [0]))
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield op.Pad(f32(*FEATURES), [0, 0, 1, 1, 0, 0, 1, 1], mode=mode)
        yield op.Pad(f32(*PICTURE), [0, 0, 4, 4, 0, 0, 4, 4], mode=mode)
        yield op.Pad(f32(*SOUND), [0, 0, 3, 0, 0, 3], mode=mode)
    yield op.CenterCropPad(f32(480, 640, 3), [448, 448], axes=[0, 1])
    for mode in ("DCR", "CRD"):
        yield op.DepthToSpace(f32(*FEATURES), blocksize=2, mode=mode)
        yield op.DepthToSpace(f32(1, 27, 128, 128), blocksize=3, mode=mode)
    yield op.SpaceToDepth(f32(*PICTURE), blocksize=2)
    yield from (op.Trilu(each(512, 512), upper=0) for each in (f32, i64, boolean))
    yield op.EyeLike(f32(512, 512))
    yield op.OneHot(i64(512).within(0, 1000), 1000, [0.0, 1.0])
    yield op.ConstantOfShape(
        Fed(np.array(MASK)), value=numpy_helper.from_array(np.ones(1, np.float32))
    )
    for dtype in (np.int64, np.float32):
        yield op.Range(*(Fed(np.array(bound, dtype)) for bound in (0, 200000, 1)))
    yield op.ReverseSequence(f32(100, 8, 512), i64(8).within(1, 100))
    for size, block, stride in ((64, 3, 1), (224, 16, 16), (128, 4, 2)):
        windows = ((size - block) // stride + 1) ** 2
        columns = f32(1, 8 * block * block, windows)
        yield op.Col2Im(columns, [size, size], [block, block], strides=[stride, stride])
    yield op.Col2Im(f32(1, 1024, 200), [1, 1024 + 199 * 256], [1, 1024], strides=[1, 256])


def indexing() -> Cases:
    yield op.Scatter(
        f32(1000, 256), Fed(np.arange(100)[:, None].repeat(256, 1)), f32(100, 256), opset=10
    )
    yield op.Gather(weights(VOCABULARY, 384), i64(1, 512).within(0, VOCABULARY))
    for each in (f32, i64, u8):
        yield op.Gather(each(100000), i64(200000).within(0, 100000))
        yield op.GatherElements(each(512, 512), i64(512, 512).within(0, 512), axis=1)
    yield op.Gather(f32(*FEATURES), i64(64).within(0, 64), axis=1)
    yield op.Gather(f32(*TOKENS), i32(768).within(0, 768), axis=2)
    yield op.Gather(f32(100000, 4), i64(50000).within(0, 100000))
    yield op.Gather(f32(100000, 4), 2, axis=1)
    yield op.GatherElements(f32(*ANCHORS), i64(1, 3000, 80).within(0, 8400), axis=1)
    yield op.GatherND(f32(512, 512), i64(100000, 2).within(0, 512))
    yield op.GatherND(f32(8, 2000, 64), i64(8, 500, 1).within(0, 2000), batch_dims=1)
    for reduction in ("none", "add", "max"):
        places = Fed(np.random.default_rng(0).permuted(np.tile(np.arange(512), (512, 1)), axis=1))
        yield op.ScatterElements(f32(512, 512), places, f32(512, 512), axis=1, reduction=reduction)
        rows = Fed(np.random.default_rng(0).permutation(4000)[:2000, None])
        yield op.ScatterND(f32(4000, 128), rows, f32(2000, 128), reduction=reduction)
    edges = Fed(np.random.default_rng(0).integers(0, 2000, (8000, 1)).repeat(32, 1))
    yield op.ScatterElements(f32(2000, 32), edges, f32(8000, 32), reduction="add")
    # As PyTorch exports an assignment to a slice.
    slots = np.moveaxis(np.indices((1, 8400, 4)), 0, -1).copy()
    yield from (op.ScatterND(f32(*ANCHORS), x, f32(1, 8400, 4)) for x in (slots, Fed(slots)))
    yield op.TensorScatter(f32(1, 8, 1024, 64), f32(1, 8, 1, 64), Fed(np.array([99])), opset=24)
    places = Fed(np.arange(64 * 1600).reshape(1, 64, 40, 40) * 4)
    yield op.MaxUnpool(f32(1, 64, 40, 40), places, kernel_shape=[2, 2], strides=[2, 2])


def selection() -> Cases:
    for shape, k in (
        ((1, VOCABULARY), 1),
        ((1, VOCABULARY), 50),
        ((1, 8400), 300),
        ((1, 24000), 300),
        ((1, 672000), 100),
        ((1024, 1024), 20),
        ((4096, 64), 8),
        ((1, 20000), 20000),
    ):
        yield op.TopK(f32(*shape), [k], outputs=2)
    yield op.TopK(f32(1, 80, 4096), [3], axis=1, outputs=2)
    yield from (op.TopK(each(16, 8400), [100], largest=0, outputs=2) for each in (i64, f64))
    yield from (op.NonZero(boolean(*MASK)), op.NonZero(f32(100000)))
    yield op.NonZero(op.Greater(f32(*ANCHORS), 1.99))
    yield op.Compress(f32(200000), boolean(200000))
    yield op.Compress(f32(8400, 84), boolean(8400), axis=0)
    yield from (op.Unique(i64(100000), outputs=count) for count in (1, 4))
    yield op.Unique(f32(20000), sorted=0, outputs=4)
    for classes, boxes, least in ((1, 8400, 0.7), (80, 8400, 0.99), (80, 1000, 0.0), (1, 500, 0.0)):
        corners, scores = f32(1, boxes, 4).within(0, 640), f32(1, classes, boxes).within(0, 1)
        yield op.NonMaxSuppression(corners, scores, [100], [0.5], [least])


def pools() -> Cases:
    for kind in ("MaxPool", "AveragePool"):
        for shape in (FEATURES, PICTURE, MASK):
            yield Op(kind, f32(*shape), kernel_shape=[2, 2], strides=[2, 2])
            yield Op(kind, f32(*shape), kernel_shape=[3, 3], pads=[1] * 4)
        yield Op(kind, f32(*FEATURES), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        yield Op(kind, f32(*MASK), kernel_shape=[9, 9], pads=[4] * 4)
        yield Op(kind, f32(*SOUND), kernel_shape=[4], strides=[2])
        yield Op(kind, f32(1, 1, 160000), kernel_shape=[160], strides=[80])
        yield Op(kind, f32(*VOLUME), kernel_shape=[2] * 3, strides=[2] * 3)
        yield Op(kind, f32(*VOLUME), kernel_shape=[3] * 3, strides=[1, 2, 2], pads=[1] * 6)
    yield op.MaxPool(u8(*FEATURES), kernel_shape=[3, 3], strides=[2, 2])
    yield op.MaxPool(f32(*FEATURES), kernel_shape=[2, 2], strides=[2, 2], outputs=2)
    yield op.MaxPool(f32(*MASK), kernel_shape=[3, 3], pads=[1] * 4, outputs=2)
    yield op.LpPool(f32(*FEATURES), kernel_shape=[2, 2], strides=[2, 2])
    for kind in ("GlobalAveragePool", "GlobalMaxPool"):
        yield from (Op(kind, f32(*shape)) for shape in (FEATURES, (1, 2048, 7, 7)))
    yield op.GlobalLpPool(f32(*FEATURES))


def sampling() -> Cases:
    for mode in ("nearest", "linear", "cubic"):
        yield op.Resize(f32(1, 64, 40, 40), None, [1.0, 1.0, 2.0, 2.0], mode=mode)
        yield op.Resize(f32(*PICTURE), None, None, [1, 3, 224, 224], mode=mode)
        yield op.Resize(f32(1, 1, 160, 160), None, None, [1, 1, 640, 640], mode=mode)
    for mode in ("nearest", "linear"):
        yield op.Resize(u8(1, 480, 640, 3), None, None, [1, 224, 224, 3], mode=mode)
        yield op.Resize(f32(1, 9, 240), None, [1.0, 1.0, 300.0], mode=mode)
        yield op.Resize(f32(1, 16, 12, 16, 16), None, [1.0, 1.0, 2.0, 2.0, 2.0], mode=mode)
    for mode in ("linear", "cubic"):
        yield op.Resize(f32(*PICTURE), None, None, [1, 3, 224, 224], mode=mode, antialias=1)
    yield op.Upsample(f32(1, 64, 40, 40), [1.0, 1.0, 2.0, 2.0], opset=9)
    for mode in ("nearest", "linear", "cubic"):
        yield op.GridSample(f32(1, 3, 256, 256), f32(1, 256, 256, 2).within(-1, 1), mode=mode)
        yield op.GridSample(f32(8, 32, 80, 80), f32(8, 300, 4, 2).within(-1.1, 1.1), mode=mode)
    for border in ("border", "reflection"):
        yield op.GridSample(f32(*FEATURES), f32(1, 80, 80, 2), padding_mode=border)
    yield op.GridSample(f32(1024, 1, 32, 32), f32(1024, 9, 9, 2), align_corners=1)
    yield op.GridSample(f32(*VOLUME), f32(1, 16, 32, 32, 3).within(-1, 1))
    yield op.AffineGrid(f32(1, 2, 3), list(PICTURE))
    corners = np.random.default_rng(0).uniform(0, 25, (100, 2, 2)).cumsum(1).astype(np.float32)
    regions, samples = Fed(corners.reshape(100, 4)), Fed(np.zeros(100, np.int64))
    bins = {"output_height": 7, "output_width": 7}
    for options in ({"sampling_ratio": 2}, {"sampling_ratio": 0}, {"mode": "max"}):
        yield op.RoiAlign(f32(1, 256, 50, 50), regions, samples, **bins, **options)
    numbered = Fed(np.pad(regions.array, ((0, 0), (1, 0))))
    yield op.MaxRoiPool(f32(1, 256, 50, 50), numbered, pooled_shape=[7, 7])
    for groups in (1, 4):
        offsets, mask = f32(1, 18 * groups, 40, 40), f32(1, 9 * groups, 40, 40)
        x, filters = f32(1, 64, 40, 40), weights(64, 64, 3, 3)
        yield op.DeformConv(x, filters, offsets, None, mask, pads=[1] * 4, offset_group=groups)


def convolutions() -> Cases:
    x = f32(1, 64, 40, 40)
    for size in (1, 3, 5):
        yield op.Conv(x, weights(64, 64, size, size), pads=[size // 2] * 4)
    for size in (3, 7, 31):
        yield op.Conv(x, weights(64, 1, size, size), pads=[size // 2] * 4, group=64)
    yield op.Conv(x, weights(128, 64, 3, 3), strides=[2, 2], pads=[1] * 4)
    yield op.Conv(x, weights(64, 64, 1, 7), pads=[0, 3, 0, 3])
    yield op.Conv(x, weights(64, 8, 3, 3), pads=[1] * 4, group=8)
    yield op.Conv(x, f32(64, 64, 3, 3), pads=[1] * 4)
    yield op.Conv(f16(1, 64, 40, 40), weights(64, 64, 3, 3, of=f16), pads=[1] * 4)
    yield op.Conv(f32(1, 256, 17, 17), weights(64, 256, 3, 3), dilations=[24, 24], pads=[24] * 4)
    yield op.Conv(f32(1, 3, 224, 224), weights(16, 3, 3, 3), strides=[2, 2], pads=[1] * 4)
    yield op.Conv(f32(1, 3, 224, 224), weights(192, 3, 16, 16), strides=[16, 16])
    yield op.Conv(f32(1, 32, 128, 128), weights(3, 32, 3, 3), pads=[1] * 4)
    yield op.Conv(f32(*MASK), weights(1, 1, 3, 3), pads=[1] * 4)
    yield op.Conv(f32(*PICTURE), weights(3, 1, 5, 5), pads=[2] * 4, group=3)
    sound = f32(1, 128, 1000)
    for taps, dilation in ((3, 1), (3, 5), (7, 3), (11, 1), (11, 5)):
        pads = [taps // 2 * dilation] * 2
        yield op.Conv(sound, weights(128, 128, taps), dilations=[dilation], pads=pads)
    yield op.Conv(sound, weights(128, 1, 31), pads=[15, 15], group=128)
    yield op.Conv(sound, weights(256, 128, 8), strides=[4])
    yield op.Conv(f32(1, 1, 16000), weights(512, 1, 10), strides=[5])
    yield op.Conv(f32(1, 1, 16000), weights(514, 1, 512), strides=[160])
    yield op.Conv(f32(1, 32, 20000), weights(1, 32, 7), pads=[3, 3])
    yield op.Conv(f32(*VOLUME), weights(16, 16, 3, 3, 3), pads=[1] * 6)
    yield op.Conv(f32(*VOLUME), weights(16, 1, 3, 3, 3), pads=[1] * 6, group=16)
    yield op.Conv(f32(*VOLUME), weights(32, 16, 3, 1, 1), pads=[1, 0, 0] * 2)
    yield op.Conv(f32(1, 3, 8, 64, 64), weights(32, 3, 3, 7, 7), strides=[1, 2, 2])
    for channels in (1, 3, 32):
        yield op.ConvTranspose(x, weights(64, channels, 4, 4), strides=[2, 2], pads=[1] * 4)
    yield op.ConvTranspose(x, weights(64, 32, 2, 2), strides=[2, 2])
    yield op.ConvTranspose(x, weights(64, 1, 9, 9), strides=[3, 3], pads=[3] * 4)
    yield op.ConvTranspose(x, weights(64, 1, 4, 4), strides=[2, 2], pads=[1] * 4, group=64)
    yield op.ConvTranspose(f32(1, 128, 200), weights(128, 64, 16), strides=[8], pads=[4, 4])
    yield op.ConvTranspose(f32(1, 22, 10000), weights(22, 1, 20), strides=[5])
    yield op.ConvTranspose(f32(1, 514, 100), weights(514, 1, 512), strides=[128])
    yield op.ConvTranspose(f32(1, 32, 8, 16, 16), weights(32, 16, 2, 2, 2), strides=[2] * 3)
    scale, zero, filters = np.float32(0.05), np.uint8(128), weights(64, 64, 3, 3, of=u8)
    yield op.ConvInteger(u8(1, 64, 40, 40), filters, zero, zero, pads=[1] * 4)
    layer = (scale, zero, filters, scale, zero, np.float32(9), zero)
    yield op.QLinearConv(u8(1, 64, 40, 40), *layer, pads=[1] * 4)


def products() -> Cases:
    for rows in (1, 8, 256):
        yield op.MatMul(f32(rows, 768), weights(768, 768))
        yield op.MatMul(f32(rows, 768), f32(768, 768))
        yield op.Gemm(f32(rows, 768), f32(1000, 768), weights(1000), transB=1)
    yield op.MatMul(f32(12, 197, 64), f32(12, 64, 197))
    yield op.MatMul(f32(12, 1, 64), f32(12, 64, 1024))
    yield op.MatMul(f32(192, 49, 32), f32(192, 32, 49))
    yield from (op.MatMul(f32(10000, 3, 3), f32(10000, 3, 3)), op.MatMul(f32(768, 768), f32(768)))
    yield op.MatMul(f32(100000, 4), weights(4, 4))
    yield from (op.MatMul(each(128, 128), each(128, 128)) for each in (f16, f64, i32, i64))
    for equation, left, right in (
        ("bhqd,bhkd->bhqk", (1, 8, 128, 64), (1, 8, 128, 64)),
        ("bqc,bchw->bqhw", (1, 100, 64), (1, 64, 64, 64)),
        ("i,j->ij", (1024,), (512,)),
        ("nc,nc->n", (2000, 256), (2000, 256)),
    ):
        yield op.Einsum(f32(*left), f32(*right), equation=equation)
    yield from (op.Det(f32(10000, 3, 3)), op.Det(f32(128, 128).within(-0.3, 0.3)))
    scale, zero, matrix = np.float32(0.05), np.uint8(128), weights(768, 768, of=u8)
    yield op.MatMulInteger(u8(128, 768), matrix, zero, zero)
    yield op.QLinearMatMul(u8(128, 768), scale, zero, matrix, scale, zero, np.float32(9), zero)
    for rows in (1, 64):
        blocks, scales = weights(1024, 32, 16, of=u8), weights(1024, 32)
        yield microsoft.MatMulNBits(f32(rows, 1024), blocks, scales, K=1024, N=1024, block_size=32)
    for queries, keys in ((256, 256), (1, 1024)):
        heads = (f32(1, 8, length, 64) for length in (queries, keys, keys))
        yield op.Attention(*heads, opset=23)
    yield microsoft.MultiHeadAttention(*(f32(1, 256, 512) for _ in range(3)), num_heads=8)
    angles, places = (weights(512, 32), weights(512, 32)), Fed(np.arange(512)[None])
    yield op.RotaryEmbedding(f32(1, 8, 512, 64), *angles, places, opset=23)


def recurrence() -> Cases:
    for kind, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1)):
        for times, batch, size in ((100, 1, 128), (50, 1, 512), (20, 32, 512), (100, 64, 32)):
            layer = (weights(1, gates * size, size).within(-0.03, 0.03) for _ in range(2))
            yield Op(kind, f32(times, batch, size), *layer, hidden_size=size)
    both = (weights(2, 1024, 256), weights(2, 1024, 256))
    yield op.LSTM(f32(50, 1, 256), *both, hidden_size=256, direction="bidirectional")


def signals() -> Cases:
    for count, length in ((200, 512), (200, 400), (100, 441), (20, 509), (1, 65536), (5000, 20)):
        yield op.DFT(f32(count, length, 1), onesided=1)
    yield from (op.DFT(f32(200, 512, 2), inverse=inverse) for inverse in (0, 1))
    yield from (op.DFT(f32(64, 64, 64, 2), None, 1), op.DFT(f64(200, 512, 1)))
    for samples, length, step in ((160000, 400, 160), (160000, 512, 128), (48000, 20, 5)):
        yield op.STFT(f32(1, samples, 1), step, weights(length), length)
    yield op.STFT(f32(2, 44100, 1), 1024, weights(4096), 4096)
    for kind in ("HannWindow", "HammingWindow", "BlackmanWindow"):
        yield Op(kind, Fed(np.array(4096)))
    yield op.MelWeightMatrix(Fed(np.array(80)), 512, 16000, 0.0, 8000.0)


def randomness() -> Cases:
    yield from (Op(kind, shape=MASK) for kind in ("RandomUniform", "RandomNormal"))
    yield from (Op(kind, f32(*MASK)) for kind in ("RandomUniformLike", "RandomNormalLike"))
    yield op.Bernoulli(f32(*MASK).within(0, 1))
    yield op.Multinomial(f32(4, VOCABULARY), sample_size=8)


_SUMMING = """summing (int64 i, bool go, float[256] x) => (bool more, float[256] y, float[256] z) {
    more = Identity(go)  y = Tanh(x)  z = Identity(y) }"""
_APPENDING = """appending (int64 i, bool go, seq(float[256]) s) => (bool more, seq(float[256]) t) {
    more = Identity(go)  last = SequenceAt(s, first)  x = Tanh(last)  t = SequenceInsert(s, x) }"""
_SCANNING = """scanning (float[256] h, float[256] x) => (float[256] g, float[256] y) {
    sum = Add(h, x)  g = Tanh(sum)  y = Identity(g) }"""
_BRANCH = "branch () => (float y) { y = Constant<value = float {2}>() }"
_MAPPING = "mapping (float[1,256] x) => (float[1,256] y) { y = Tanh(x) }"


def control_flow() -> Cases:
    summing, appending, scanning, mapping = (
        onnx.parser.parse_graph(text) for text in (_SUMMING, _APPENDING, _SCANNING, _MAPPING)
    )
    appending.initializer.append(numpy_helper.from_array(np.array(-1), "first"))
    yield op.Loop(1000, True, f32(256), body=summing, outputs=2)
    for trips in (100, 1000):
        sequence = op.Loop(trips, True, op.SequenceConstruct(f32(256)), body=appending)
        yield op.ConcatFromSequence(sequence, axis=0)
    yield op.Scan(f32(256), f32(1000, 256), body=scanning, num_scan_inputs=1, outputs=2)
    rows = op.SplitToSequence(f32(200, 256))
    yield op.ConcatFromSequence(op.SequenceMap(rows, body=mapping), axis=0)
    yield op.SequenceAt(op.SequenceErase(op.SplitToSequence(f32(16, 20000))), 3)
    x = f32(*FEATURES)
    length = op.SequenceLength(op.SequenceInsert(op.SequenceEmpty(), x))
    yield op.Div(x, op.Cast(op.Add(length, op.Size(x)), to=code(f32)))
    yield op.Expand(f32(1), op.Shape(x))
    maybe = op.Optional(x)
    yield op.Where(op.OptionalHasElement(maybe), op.OptionalGetElement(maybe), 0.0)
    branch = onnx.parser.parse_graph(_BRANCH)
    yield op.Add(x, op.If(boolean(1), then_branch=branch, else_branch=branch))


def chains() -> Cases:
    x, alpha = f32(*SOUND), weights(128, 1).within(0.5, 2)
    yield op.Add(x, op.Div(op.Pow(op.Sin(op.Mul(x, alpha)), 2.0), alpha))  # Snake.
    yield op.Mul(op.Tanh(x), op.Sigmoid(f32(*SOUND)))  # WaveNet's gate.
    yield op.Atan(op.Div(x, f32(*SOUND).within(0.1, 2)))
    yield op.Log(op.Add(op.ReduceSumSquare(f32(1, 1000, 257, 2), [3]), 1e-6))
    pixels = op.Cast(op.Transpose(u8(1, 480, 640, 3), perm=[0, 3, 1, 2]), to=code(f32))
    yield op.Div(op.Sub(pixels, weights(3, 1, 1)), 255.0)
    yield op.Mul(op.Sub(1.0, op.Cast(op.Expand(i64(1, 512), [512, 512]), to=code(f32))), -1e4)
    yield op.Cast(op.ArgMax(op.Softmax(f32(1, 21, 256, 256), axis=1), axis=1), to=code(u8))
    yield op.Cast(op.Round(op.Mul(op.Clip(f32(*PICTURE), 0.0, 1.0), 255.0)), to=code(u8))
    yield op.ReduceSum(op.Cast(op.Greater(f32(*MASK), 0.5), to=code(i64)))
    mirrored = op.Pad(f32(1, 32, 80, 80), [0, 0, 1, 1] * 2, mode="reflect")
    yield op.Conv(mirrored, weights(32, 32, 3, 3))
    groups = op.Reshape(op.Conv(f32(*FEATURES), weights(64, 64, 1, 1)), [1, 8, -1])
    normalized = op.Reshape(op.InstanceNormalization(groups, weights(8), weights(8)), [*FEATURES])
    yield op.Conv(normalized, weights(64, 64, 1, 1))  # PyTorch's group normalization.


KINDS = (
    unary,
    binary,
    conversions,
    reductions,
    normalizations,
    movement,
    indexing,
    selection,
    pools,
    sampling,
    convolutions,
    products,
    recurrence,
    signals,
    randomness,
    control_flow,
    chains,
)
