import itertools
import resource
import signal

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

import falconet
import sample_models as samples
from editing import constants, difference, load_checked, operators, oracle, parse
from pretrained import pretrained
from sample_models import random

FLATTEN_BY_SHAPE = """
flatten (float[batch, 3, height, 4] x) => (float[batch, n] y) {
  zero = Constant <value = int64[1] {0}> ()
  rest = Constant <value = int64[1] {-1}> ()
  shape = Shape (x)
  rows = Gather (shape, zero)
  target = Concat <axis = 0> (rows, rest)
  y = Reshape (x, target)
}
"""


@pytest.fixture
def convert(command, save, tmp_path):
    def convert(model, *flags):
        command("convert", save(model), "out.onnx", *flags)
        return load_checked(tmp_path / "out.onnx")

    return convert


def dimensions(value):
    return [axis.dim_param or axis.dim_value for axis in value.type.tensor_type.shape.dim]


def annotated_model():
    """Has a doc string or a property wherever the format has room for one."""
    model = parse(
        """
        annotated (float[1, 8] x, bool flag) => (float[1, 64] y) <float[1, 64] product> {
          product = MatMul (x, w)
          twice = local.Double <bonus = 1.5> (product)
          y = If (flag) <
            then_branch = yes () => (float[1, 64] a) { a = Add (twice, product) },
            else_branch = no () => (float[1, 64] b) { b = Neg (twice) }>
        }
        <domain: "local", opset_import: ["": 18]>
        Double <bonus> (in) => (out) {
          extra = Constant <value_float: float = @bonus> ()
          sum = Add (in, in)
          out = Add (sum, extra)
        }
        """,
        ir_version=10,
        w=random(8, 64),
    )
    graph, function = model.graph, model.functions[0]
    branch = graph.node[2].attribute[0]
    parts = [model, graph, function, function.node[1], branch.g, branch.g.node[0], *graph.node]
    for number, part in enumerate([*parts, *graph.input, *graph.value_info, *graph.initializer]):
        part.doc_string = f"note {number} \N{SNOWMAN}"
        part.metadata_props.add(key="number", value=str(number))
    branch.doc_string = "the usual case"
    model.producer_name, model.producer_version, model.model_version = "maker", "2.1", 7
    return model


def in_one_form(model):
    """Without the differences that mean nothing: empty domains, and the order of imports."""
    for nodes in [model.graph.node, *(each.g.node for each in model.graph.node[2].attribute)]:
        for node in nodes:
            node.domain = node.domain
    for node in model.functions[0].node:
        node.domain = node.domain
    model.opset_import.sort(key=lambda opset: opset.domain)
    return model


def test_a_model_with_nothing_to_simplify_comes_out_as_it_went_in(convert):
    assert in_one_form(convert(annotated_model())) == in_one_form(annotated_model())


def test_fields_of_a_future_onnx_are_kept(command, tmp_path):
    future_field = b"\xfa\x07\x06future"  # Number 127.
    (tmp_path / "in.onnx").write_bytes(annotated_model().SerializeToString() + future_field)
    command("convert", "in.onnx", "out.onnx")
    assert future_field in (tmp_path / "out.onnx").read_bytes()


def test_external_data_is_taken_in_and_can_be_put_out_again(command, tmp_path):
    (tmp_path / "old").mkdir()
    onnx.save(annotated_model(), tmp_path / "old/in.onnx", save_as_external_data=True)
    command("convert", "old/in.onnx", "whole.onnx")
    command("convert", "whole.onnx", "new/split.onnx", "--external-data")
    (data,) = (tmp_path / "new").glob("split.onnx.*.data")
    assert data.read_bytes() == random(8, 64).tobytes()
    for name in ("whole.onnx", "new/split.onnx"):
        assert np.array_equal(constants(load_checked(tmp_path / name))["w"], random(8, 64))


def test_four_bit_weights_come_through_external_data_unchanged(command, tmp_path):
    text = (
        "g (float[1, 64] x) => (float[1, 64] y) { w = DequantizeLinear (q, s) y = MatMul (x, w) }"
    )
    model = parse(text, opset=21, ir_version=10, s=np.float32(0.5))
    packed = np.random.default_rng(0).bytes(64 * 32)
    model.graph.initializer.append(
        helper.make_tensor("q", onnx.TensorProto.INT4, [64, 64], packed, raw=True)
    )
    onnx.save(model, tmp_path / "in.onnx", save_as_external_data=True)
    command("convert", "in.onnx", "out.onnx")
    assert load_checked(tmp_path / "out.onnx").graph.initializer[1].raw_data == packed


@pytest.mark.parametrize("kind", ["Conv", "ConvTranspose"])
def test_normalization_and_constant_arithmetic_fold_into_the_convolution(convert, kind):
    model = parse(
        f"""
        folding (float[1, 4, 6, 6] x) => (float[1, 4, h, w] y) {{
          a = {kind} (x, filter)
          b = BatchNormalization <epsilon = 0.01> (a, gain, shift, mean, variance)
          c = Dropout (b)
          half = Sqrt (quarter)
          d = Mul (half, c)
          e = Add (d, terms)
          unused = Exp (e)
          y = Relu (e)
        }}""",
        filter=random(4, 4, 3, 3),
        quarter=np.float32(0.25),
        terms=random(4, 1, 1),
        **dict(zip(["gain", "shift", "mean", "variance"], np.abs(random(4, 4)), strict=True)),
    )
    result = convert(model)
    assert operators(result) == {kind: 1, "Relu": 1}
    assert len(result.graph.initializer) == 2
    assert difference(result, model, x=random(1, 4, 6, 6)) < 1e-6


@pytest.mark.parametrize("after", ["y = Add (a, row)", "b = Mul (a, two) y = Add (a, b)"])
def test_what_is_not_by_channel_or_is_read_twice_does_not_fold(convert, after):
    text = f"g (float[1, 4, 4, 4] x) => (float[1, 4, 4, 4] y) {{ a = Conv (x, w) {after} }}"
    model = parse(text, w=random(4, 4, 1, 1), row=random(4), two=np.float32(2))
    assert operators(convert(model)) == operators(model)


def test_folding_neither_inflates_nor_undoes_quantization_nor_freezes_random_numbers(convert):
    model = parse(
        """
        kept (float[64, 64] x) => (float[64, 64] y) {
          ones = ConstantOfShape <value = float[1] {1}> (size)
          w = DequantizeLinear (integers, scale)
          noise = RandomUniform <shape = [1]> ()
          y = Sum (x, ones, w, noise)
        }""",
        size=np.array([64, 64]),
        integers=np.arange(64, dtype=np.int8),
        scale=np.float32(0.5),
    )
    assert operators(convert(model)) == operators(model)


@pytest.mark.parametrize(
    ("nodes", "kept"),
    [
        ("unused = RandomNormalLike (x) y = RandomUniformLike (x)", {"RandomUniformLike": 1}),
        ("y = Dropout (x, ratio, trains)", {"Dropout": 1}),
        ("y = local.Noise (x)", {"Noise": 1}),
    ],
)
def test_random_numbers_do_not_fail_the_check(convert, nodes, kept):
    text = f"""
        g (float[64] x) => (float[64] y) {{ {nodes} }}
        <domain: "local", opset_import: ["": 18]>
        Noise (in) => (out) {{ out = RandomUniformLike (in) }}"""
    result = convert(parse(text, ratio=np.float32(0.5), trains=np.array(True)))
    assert operators(result) == kept
    assert "seed" not in str(result)


def test_a_fixed_shape_reaches_the_outputs_and_folds_the_arithmetic_on_it(convert):
    result = convert(parse(FLATTEN_BY_SHAPE), "--shape", "2x3x5x4")
    assert operators(result) == {"Reshape": 1}
    assert dimensions(result.graph.input[0]) == [2, 3, 5, 4]
    assert dimensions(result.graph.output[0]) == [2, 60]


def test_dynamic_shapes_stay_dynamic(command, save, convert):
    model = parse(FLATTEN_BY_SHAPE)
    refusal = command.refusal("convert", save(model), "out.onnx")
    assert "--shape" in refusal
    assert "--keep-open" in refusal
    result = convert(model, "--shape", "2x3x5x4", "--keep-open")
    assert dimensions(result.graph.input[0]) == ["batch", 3, "height", 4]
    assert oracle(result, x=random(7, 3, 1, 4))[0].shape == (7, 12)


def test_a_size_that_depends_on_data_is_never_taken_for_fixed(convert):
    model = parse(
        """
        counting (float[n] x) => (int64[1, k] places, int64[2] y) <float half = {0.5}> {
          large = Greater (x, half)
          places = NonZero (large)
          shape = Shape (places)
          y = Neg (shape)
        }"""
    )
    result = convert(model, "--shape", "10")
    assert dimensions(result.graph.output[0]) == [1, "k"]
    for x in (np.zeros(10, np.float32), np.ones(10, np.float32)):
        assert oracle(result, x=x)[1].tolist() == [-1, -x.sum()]


def test_a_branchs_value_is_not_taken_for_a_later_one_of_its_name(convert):
    model = parse(
        """
        counting (float[10] x) => (int64[2] y) <bool always = {1}, float half = {0.5}> {
          picked = If (always) <
            then_branch = yes () => (float[10] a) { places = Neg (x) a = Abs (places) },
            else_branch = no () => (float[10] b) { b = Abs (x) }>
          large = Greater (picked, half)
          places = NonZero (large)
          shape = Shape (places)
          y = Neg (shape)
        }"""
    )
    result = convert(model, "--keep-open")
    for x in (np.zeros(10, np.float32), np.ones(10, np.float32)):
        assert oracle(result, x=x)[0].tolist() == [-1, -x.sum()]


BRANCHING = """
branching (float[n, m] x, bool wide, bool negates) => (float[a, b] y)
    <int64 one = {1}, int64[1] first = {0}> {
  product = If (wide) <
    then_branch = by_four () => (float[p, q] t) { t = MatMul (x, four) },
    else_branch = by_three () => (float[p, q] t) { t = MatMul (x, three) }>
  y = If (negates) <
    then_branch = yes () => (float[p, q] t) { t = Neg (product) },
    else_branch = no () => (float[p, q] result) {
      shape = Shape (product)
      rows = Gather (shape, first)
      is_single = Equal (rows, one)
      result = If (is_single) <
        then_branch = single () => (float[p, q] u) {
          t = Squeeze (product, first)
          u = Unsqueeze (t, first)
        },
        else_branch = several () => (float[p, q] u) { t = Abs (product) u = Sqrt (t) }>
    }>
}"""


def test_branches_that_a_fixed_shape_rules_out_are_removed(command, save, tmp_path):
    model = parse(BRANCHING, four=random(4, 5), three=random(3, 5))
    np.save(tmp_path / "true.npy", np.array(True))
    flags = "--shape", "x=2x4", "--input", "wide=true.npy"
    notes = command("convert", save(model), "out.onnx", *flags).stderr
    assert notes.count("cannot run at the fixed shapes") == 1
    assert "the else_branch of product" in notes
    result = load_checked(tmp_path / "out.onnx")
    assert (operators(result)["MatMul"], operators(result)["If"]) == (1, 1)
    assert dimensions(result.graph.input[0]) == [2, 4]
    assert "Squeeze" not in str(result.graph.node)
    for negates in True, False:
        feeds = {"x": random(2, 4), "wide": np.array(True), "negates": np.array(negates)}
        assert difference(result, model, **feeds) < 1e-6


def engines(model):
    """Functions from feeds to the list of outputs."""
    session = falconet.Session(model.SerializeToString())
    return [
        lambda feeds: oracle(model, **feeds),
        lambda feeds: ReferenceEvaluator(model).run(None, feeds),
        lambda feeds: list(session.run(feeds).values()),
    ]


def assert_same_answer_or_error(result, original, feeds, *, fails):
    for converted, unconverted in zip(engines(result), engines(original), strict=True):
        if fails:
            with pytest.raises(Exception, match=r"(?i)reshape"):
                converted(feeds)
            continue
        for actual, expected in zip(converted(feeds), unconverted(feeds), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)


def matmul_by(condition, result, then, otherwise):
    """An If that multiplies x by one matrix or another."""
    return f"""{result} = If ({condition}) <
      then_branch = yes () => (float[p, q] t) {{ t = MatMul (x, {then}) }},
      else_branch = no () => (float[p, q] t) {{ t = MatMul (x, {otherwise}) }}>"""


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize(("columns", "fitting"), [(4, True), (3, False)])
def test_an_input_that_asks_for_a_removed_branch_gives_an_error(
    convert, tmp_path, opset, columns, fitting
):
    # ONNX Runtime merges a Flatten or a Reshape at the end with any Reshape that follows it.
    text = f"""g (float[n, m] x, bool wide) => (float[a, b] y, float[c, d] z, bool[c, d] w) {{
      {matmul_by("wide", "y", "four", "three")}
      z = Flatten <axis = 0> (y)
      w = IsNaN (z)
    }}"""
    model = parse(text, opset, four=random(4, 5), three=random(3, 5))
    np.save(tmp_path / "wide.npy", np.array(fitting))
    result = convert(model, "--shape", f"x=2x{columns}", "--input", "wide=wide.npy")
    assert "If" not in operators(result)
    assert [dimensions(output) for output in result.graph.output] == [[2, 5], [1, 10], [1, 10]]
    for wide in True, False:
        feeds = {"x": random(2, columns), "wide": np.array(wide)}
        assert_same_answer_or_error(result, model, feeds, fails=wide != fitting)


def test_a_removed_branch_fails_only_the_runs_that_reach_it(convert, tmp_path):
    text = f"""g (float[n, m] x, bool outer, bool first, bool second) => (float[a, b] y) {{
      y = If (outer) <
        then_branch = left () => (float[p, q] l) {{ {matmul_by("first", "l", "four", "three")} }},
        else_branch = rest () => (float[p, q] r) {{ {matmul_by("second", "r", "three", "four")} }}>
    }}"""
    model = parse(text, four=random(4, 5), three=random(3, 5))
    np.save(tmp_path / "true.npy", np.array(True))
    result = convert(model, "--shape=x=2x4", "--input=outer=true.npy", "--input=first=true.npy")
    assert operators(result)["If"] == 1
    for outer, first, second in itertools.product([True, False], repeat=3):
        flags = {"outer": np.array(outer), "first": np.array(first), "second": np.array(second)}
        fails = not first if outer else second
        assert_same_answer_or_error(result, model, flags | {"x": random(2, 4)}, fails=fails)


def test_silero_fixed_for_one_rate_does_not_answer_for_the_other(convert, tmp_path):
    model = onnx.load(pretrained("silero-vad") / "silero_vad.onnx")
    np.save(tmp_path / "rate.npy", np.array(16000))
    result = convert(model, "--shape=input=1x576", "--shape=state=2x1x128", "--input=sr=rate.npy")
    feeds = {"input": random(1, 576) / 10, "state": random(2, 1, 128) / 10}
    assert difference(result, model, sr=np.array(16000), **feeds) < 1e-4
    for engine in engines(result)[::2]:
        with pytest.raises(Exception, match="cannot run at the fixed shapes"):
            engine(feeds | {"sr": np.array(8000)})


def test_an_inlined_branch_renames_its_values_in_the_graphs_inside_it(convert):
    model = parse(
        """
        g (float[2] x, bool flag) => (float[2] y) <bool always = {1}> {
          picked = If (always) <
            then_branch = first () => (float[2] t) {
              inner = If (flag) <
                then_branch = yes () => (float[2] a) <int64[2] t> {
                  t = Cast <to = 7> (x)
                  a = Cast <to = 1> (t)
                },
                else_branch = no () => (float[2] b) { b = Abs (x) }>
              t = Neg (inner)
            },
            else_branch = second () => (float[2] c) { c = Exp (x) }>
          t = Relu (picked)
          y = Add (t, picked)
        }"""
    )
    result = convert(model)
    assert operators(result) == {"If": 1, "Neg": 1, "Relu": 1, "Add": 1}
    yes = result.graph.node[0].attribute[0].g
    assert [value.name for value in yes.value_info] == yes.node[0].output


def test_branches_stay_while_an_input_is_dynamic(command, save, tmp_path):
    text = BRANCHING.replace("bool negates", "bool[k] negates")
    model = parse(text, four=random(4, 5), three=random(3, 5))
    np.save(tmp_path / "true.npy", np.array(True))
    np.save(tmp_path / "list.npy", np.array([True]))
    flags = "--shape", "x=2x4", "--input", "wide=true.npy", "--input", "negates=list.npy"
    assert '"negates" stays open' in command("convert", save(model), "out.onnx", *flags).stderr
    assert operators(onnx.load(tmp_path / "out.onnx")) == {"If": 2}


def test_a_malformed_node_that_nothing_reads_is_dropped(convert):
    model = parse("g (float[2] x) => (float[2] y) { y = Neg (x) }")
    model.graph.node.append(helper.make_node("Identity", [], ["unread"]))
    assert operators(convert(model)) == {"Neg": 1}


def test_a_file_of_an_old_exporter_becomes_valid(convert):
    model = samples.convolutional()
    x = random(1, 3, 20, 20)
    expected = oracle(model, x=x)[0]
    model.graph.node.reverse()
    for tensor in model.graph.initializer:
        model.graph.input.append(helper.make_tensor_value_info(tensor.name, 1, tensor.dims))
    model.ir_version, model.opset_import[0].version = 3, 8
    result = convert(model)
    assert [value.name for value in result.graph.input] == ["x"]
    assert np.array_equal(oracle(result, x=x)[0], expected)


def test_half_rounds_the_weights_and_keeps_the_types(convert):
    model = annotated_model()
    result = convert(model, "--half")
    assert np.array_equal(constants(result)["w_half"], random(8, 64).astype(np.float16))
    assert "w" not in constants(result)
    assert 0 < difference(result, model, x=random(1, 8), flag=np.array(True)) < 1e-3


@pytest.mark.parametrize("factor", [1e6, 1e-7])
def test_weights_beyond_float16_stay_as_they_are(command, save, tmp_path, factor):
    weights = random(16, 16) * np.float32(factor)
    model = parse("g (float[1, 16] x) => (float[1, 16] y) { y = MatMul (x, w) }", w=weights)
    assert '"w" stays in float32' in command("convert", save(model), "out.onnx", "--half").stderr
    assert np.array_equal(constants(load_checked(tmp_path / "out.onnx"))["w"], weights)


def test_a_result_that_differs_is_not_written(command, save, tmp_path):
    (tmp_path / "out.onnx").write_text("the old one")
    model = save(samples.convolutional())
    done = command("convert", model, "out.onnx", "--half", "--tolerance", 1e-7, status=1)
    assert 'in output "y"' in done.stdout
    assert (tmp_path / "out.onnx").read_text() == "the old one"
    assert sorted(path.name for path in tmp_path.iterdir()) == [model, "out.onnx"]


def test_a_model_can_be_converted_in_place(command, save, tmp_path):
    model = samples.convolutional()
    command("convert", save(model), "model.onnx", "--half")
    assert difference(load_checked(tmp_path / "model.onnx"), model, x=random(1, 3, 20, 20)) < 1e-2


def test_a_folder_is_no_place_to_write_to(command, save):
    assert "not a plain file" in command.refusal("convert", save(samples.convolutional()), ".")


@pytest.mark.parametrize("tool", [["convert"], ["quantize", "--data", "x.npy"]])
def test_a_run_killed_while_it_writes_leaves_the_old_file_whole(command, save, tmp_path, tool):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    np.save(tmp_path / "x.npy", random(1, 3, 20, 20))
    (tmp_path / "out.onnx").write_text("the old one")
    model = save(samples.convolutional())
    with command.start(*tool, model, "out.onnx", preexec_fn=limit_file_size) as process:
        process.communicate()
    assert process.returncode == -signal.SIGXFSZ
    assert (tmp_path / "out.onnx").read_text() == "the old one"
