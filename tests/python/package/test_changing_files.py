"""A model's files change while it is in use. ONNX Runtime gives the results that must stay."""

import os
import resource

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import falconet
import sample_models as samples
from sample_models import node, value

WIDTH = 192


def weight(seed, *shape):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32) / 16


def text_model(seed):
    """Tables that are gathered and sliced, weights that are split, and a Constant node."""
    weights = {
        "words": weight(seed, 500, WIDTH),
        "positions": weight(seed, 64, WIDTH),
        "qkv": weight(seed, WIDTH, 3 * WIDTH),
        "bias": weight(seed, WIDTH),
        "zero": np.array([0]),
    }
    dense = numpy_helper.from_array(weight(seed, WIDTH, WIDTH))
    nodes = [
        node("Gather", ["words", "x"], "embedded"),
        node("Shape", ["x"], "length"),
        node("Slice", ["positions", "zero", "length"], "placed"),
        node("Add", ["embedded", "placed"], "tokens"),
        helper.make_node("Split", ["qkv"], ["q", "k", "v"], axis=1, num_outputs=3),
        *(node("MatMul", ["tokens", part], f"by_{part}") for part in "qkv"),
        node("Sum", ["by_q", "by_k", "by_v", "bias"], "mixed"),
        node("Constant", [], "dense", value=dense),
        node("MatMul", ["mixed", "dense"], "y"),
    ]
    sample = samples.model(
        nodes, [value("x", ["n"], TensorProto.INT64)], [value("y", None)], weights
    )
    return sample, [np.arange(count) * step for count, step in [(64, 1), (1, 1), (9, 53), (40, 12)]]


def picture_model(seed):
    """Folded, depthwise and transposed convolutions, and a grid that is resized to the input."""
    weights = {
        "dense": weight(seed, 96, 96, 3, 3),
        **{name: weight(seed + i, 96) + 1 for i, name in enumerate(["g", "b", "mean", "variance"])},
        "depthwise": weight(seed, 96, 1, 7, 7),
        "grid": weight(seed, 1, 96, 12, 12),
        "up": weight(seed, 96, 32, 4, 4),
    }
    nodes = [
        node("Conv", ["x", "dense"], "first", pads=[1] * 4),
        node("BatchNormalization", ["first", "g", "b", "mean", "variance"], "normal"),
        node("Conv", ["normal", "depthwise"], "second", pads=[3] * 4, group=96),
        node("Shape", ["x"], "sizes"),
        node("Resize", ["grid", "", "", "sizes"], "placed", mode="linear"),
        node("Add", ["second", "placed"], "sum"),
        node("ConvTranspose", ["sum", "up"], "y", strides=[2, 2], pads=[1] * 4),
    ]
    sample = samples.model(nodes, [value("x", [1, 96, "h", "w"])], [value("y", None)], weights)
    return sample, [samples.random(1, 96, side, side) for side in (12, 1, 3, 70)]


def relative_model(seed):
    """Multiplies by matrices that depend on the length: a part of one, and a projection."""
    weights = {
        "mixer": weight(seed, 256, 256),
        "projection": weight(seed, WIDTH, WIDTH),
        "rates": weight(seed, 1, WIDTH),
        "origin": np.array([0, 0]),
        "column": np.array([-1, 1]),
        "zero": np.array(0),
        "one": np.array(1),
    }
    nodes = [
        node("Shape", ["x"], "rows", end=1),
        node("Squeeze", ["rows"], "count"),
        node("Range", ["zero", "count", "one"], "steps"),
        node("Cast", ["steps"], "reals", to=TensorProto.FLOAT),
        node("Reshape", ["reals", "column"], "places"),
        node("Mul", ["places", "rates"], "angles"),
        node("Sin", ["angles"], "waves"),
        node("MatMul", ["waves", "projection"], "keys"),
        node("Transpose", ["keys"], "turned"),
        node("MatMul", ["x", "turned"], "scores"),
        node("Shape", ["scores"], "square"),
        node("Slice", ["mixer", "origin", "square"], "part"),
        node("MatMul", ["scores", "part"], "y"),
    ]
    sample = samples.model(nodes, [value("x", ["n", WIDTH])], [value("y", None)], weights)
    return sample, [samples.random(rows, WIDTH) for rows in (256, 1, 200)]


def branching_model(seed):
    """Takes one weight for a single row, and another for more."""

    def branch(name, offset):
        matrix = numpy_helper.from_array(weight(seed + offset, WIDTH, 512), f"{name}_weight")
        nodes = [node("MatMul", ["x", matrix.name], name)]
        return helper.make_graph(nodes, name, [], [value(name, None)], [matrix])

    nodes = [
        node("Size", ["x"], "size"),
        node("Equal", ["size", "width"], "is_single"),
        node("If", ["is_single"], "y", then_branch=branch("a", 0), else_branch=branch("b", 9)),
    ]
    inputs, outputs = [value("x", ["n", WIDTH])], [value("y", None)]
    sample = samples.model(nodes, inputs, outputs, {"width": np.array(WIDTH)})
    return sample, [samples.random(rows, WIDTH) for rows in (1, 2, 30)]


class Export:
    """A model in a folder, with its weights inside it or beside it."""

    def __init__(self, make, folder, is_external):
        self.make, self.path, self.is_external = make, folder / "model.onnx", is_external
        sample, self.inputs = make(0)
        oracle = onnxruntime.InferenceSession(sample.SerializeToString())
        self.expected = [oracle.run(None, {"x": x})[0] for x in self.inputs]
        self.write(folder, 0)
        self.files = list(folder.iterdir())

    def write(self, folder, seed):
        folder.mkdir(exist_ok=True)
        sample, _ = self.make(seed)
        path = folder / self.path.name
        onnx.save(sample, path, save_as_external_data=self.is_external, location="weights.data")

    def newer_files(self):
        folder = self.path.parent / "newer"
        self.write(folder, 1)
        return [(file, folder / file.name) for file in self.files]

    def check(self, session, numbers=None):
        for number in numbers or range(len(self.inputs)):
            result = session.run({"x": self.inputs[number]})["y"]
            np.testing.assert_allclose(result, self.expected[number], rtol=1e-3, atol=1e-3)


def export_again(export):
    for file, newer in export.newer_files():
        file.write_bytes(newer.read_bytes())


def patch_and_keep_the_times(export):
    for file, newer in export.newer_files():
        before = file.stat()
        with file.open("r+b") as opened:
            opened.write(newer.read_bytes())
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def truncate(export):
    for file in export.files:
        os.truncate(file, 0)


def rename_over(export):
    for file, newer in export.newer_files():
        newer.replace(file)


def delete(export):
    for file in export.files:
        file.unlink()


def touch_and_chmod(export):
    for file in export.files:
        os.utime(file, (0, 0))
        file.chmod(0)


def write_the_same_again(export):
    for file in export.files:
        file.write_bytes(file.read_bytes())


OVERWRITES = [export_again, patch_and_keep_the_times, truncate]


@pytest.fixture(params=[False, True], ids=["inline", "external"])
def is_external(request):
    return request.param


@pytest.fixture(params=[text_model, picture_model, relative_model])
def export(request, tmp_path, is_external):
    return Export(request.param, tmp_path, is_external)


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("overwrite", OVERWRITES)
def test_a_session_that_has_run_needs_its_files_for_no_new_shape(export, overwrite, device):
    session = falconet.Session(export.path, device=device)
    export.check(session, [0])
    overwrite(export)
    export.check(session.clone(), [1, 2])
    session.trim()
    export.check(session, [0, 1, 2] if device == "reference" else None)


@pytest.mark.parametrize("overwrite", OVERWRITES)
def test_weights_overwritten_before_they_are_read_are_an_error(export, overwrite):
    model = falconet.Model(export.path)
    overwrite(export)
    with pytest.raises(falconet.Error, match=r"model\.onnx: .*the file .* changed") as raised:
        export.check(falconet.Session(model))
    assert raised.value.code == "io"


@pytest.mark.parametrize("change", [rename_over, delete, touch_and_chmod, write_the_same_again])
def test_a_change_that_keeps_the_bytes_does_no_harm_even_before_the_first_run(export, change):
    model = falconet.Model(export.path)
    change(export)
    export.check(falconet.Session(model))


def test_trimming_loses_no_branch_that_has_run(tmp_path, is_external):
    export = Export(branching_model, tmp_path, is_external)
    session = falconet.Session(export.path)
    export.check(session, [0, 1])
    session.trim()
    truncate(export)
    export.check(session)


def test_a_branch_that_has_not_run_fails_alone(tmp_path, is_external):
    export = Export(branching_model, tmp_path, is_external)
    session = falconet.Session(export.path)
    export.check(session, [1])
    export_again(export)
    with pytest.raises(falconet.Error, match="changed"):
        export.check(session, [0])
    export.check(session, [1, 2])


def test_a_model_may_have_more_files_than_the_process_may_open(tmp_path):
    count, length = 150, 70_000
    weights = {f"w{i}": np.full(length, i, np.float32) for i in range(count)}
    nodes = [node("Sum", ["x", *weights], "y")]
    sample = samples.model(nodes, [value("x", [length])], [value("y", None)], weights)
    path = tmp_path / "model.onnx"
    onnx.save(sample, path, save_as_external_data=True, all_tensors_to_one_file=False)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (count - 10, hard))
    try:
        result = falconet.Session(path).run({"x": np.zeros(length, np.float32)})["y"]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert (result == count * (count - 1) / 2).all()


def test_a_large_file_that_is_cut_short_anywhere_is_refused(tmp_path):
    whole = text_model(0)[0].SerializeToString()
    path = tmp_path / "model.onnx"
    for length in range(300_000, len(whole), 50_021):
        path.write_bytes(whole[:length])
        with pytest.raises(falconet.Error, match="truncated"):
            falconet.Model(path)


def test_a_tool_may_write_over_its_input_and_the_model_of_a_session(export):
    session = falconet.Session(export.path)
    falconet.tools.convert(
        export.path, export.path, shape={"x": export.inputs[0].shape}, keep_open=True
    )
    export.check(session)
    export.check(falconet.Session(export.path))
