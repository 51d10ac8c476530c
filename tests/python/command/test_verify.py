import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import sample_models as samples
from editing import oracle, parse
from sample_models import node, random, value


def test_a_correct_model_passes(command, save):
    assert "OK" in command("verify", save(samples.convolutional())).stdout


@pytest.fixture
def rooted(save):
    nodes = [node("Neg", ["x"], "a"), node("Sqrt", ["a"], "b", "root"), node("Neg", ["b"], "y")]
    return save(samples.model(nodes, [value("x", [2])], [value("y", [2])]))


def test_names_the_node_that_makes_a_nan_and_what_it_read(command, rooted, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([-4, 9]))
    report = command("verify", rooted, "--input", "x.npy", status=1).stdout
    assert 'first at node "root" (Sqrt)' in report
    assert 'reads "a" [2]: 4 -9' in report


def test_names_no_node_for_a_nan_in_the_input(command, rooted, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([-4, np.nan]))
    assert 'input "x" already' in command("verify", rooted, "--input", "x.npy", status=1).stdout


def test_names_the_first_node_that_diverges(command, save, tmp_path):
    # In any order, f32 loses the ones beside these large terms; the reference sums in f64.
    terms = np.repeat(np.float32([2**30, 1, -(2**30)]), 64)
    np.save(tmp_path / "x.npy", -np.tile(terms, (8, 1)))
    nodes = [
        node("Neg", ["x"], "a"),
        node("MatMul", ["a", "w"], "b", "sum"),
        node("Neg", ["b"], "y"),
    ]
    weights = {"w": np.ones((len(terms), 8), np.float32)}
    model = samples.model(nodes, [value("x", [8, len(terms)])], [value("y", [8, 8])], weights)
    report = command("verify", save(model), "--input", "x.npy", status=1).stdout
    assert 'first at node "sum" (MatMul): its output "b" diverges' in report


def write_case(folder, *expected_outputs):
    samples.save(samples.unary(), folder / "model.onnx")
    for index, expected in enumerate(expected_outputs):
        data = folder / f"test_data_set_{index}"
        data.mkdir()
        for name, values in [("input_0.pb", [1, np.inf, np.nan]), ("output_0.pb", expected)]:
            onnx.save_tensor(numpy_helper.from_array(np.float32(values)), data / name)


RIGHT = [-1, -np.inf, np.nan]


def test_checks_a_folder_of_test_data(command, tmp_path):
    write_case(tmp_path / "case", RIGHT, RIGHT)
    assert "2 of 2 data sets pass" in command("verify", "case").stdout


@pytest.mark.parametrize(
    ("expected", "cause"),
    [
        ([-2, -np.inf, np.nan], "relative error 5.0e-01"),
        ([-1, np.inf, np.nan], "element 1"),
        ([-1, -np.inf, 0], "element 2"),
        ([RIGHT], "[1,3]"),
    ],
)
def test_finds_the_wrong_case_among_several(command, tmp_path, expected, cause):
    write_case(tmp_path / "cases/bad", expected)
    write_case(tmp_path / "cases/good", RIGHT)
    first, _, summary = command("verify", "cases", status=1).stdout.splitlines()
    assert first.startswith("MISMATCH  cases/bad/test_data_set_0")
    assert cause in first
    assert summary == "1 of 2 data sets pass"


def test_missing_test_data_is_no_pass(command, tmp_path):
    write_case(tmp_path / "bare")
    assert "no test_data_set_N" in command.refusal("verify", "bare")
    write_case(tmp_path / "partial", RIGHT)
    (tmp_path / "partial/test_data_set_0/output_0.pb").unlink()
    assert "output_0.pb" in command.refusal("verify", "partial")


DEPTH, WIDTH = 12, 64
# Each is a list of nodes from {x} to {y} that ends a layer.
ENDINGS = {
    "int8": """{y}_q = QuantizeLinear ({x}, step, middle)
        {y} = DequantizeLinear ({y}_q, step, middle)""",
    "dynamic int8": """{y}_q, {y}_step, {y}_zero = DynamicQuantizeLinear ({x})
        {y} = DequantizeLinear ({y}_q, {y}_step, {y}_zero)""",
    "float16": "{y}_half = Cast <to = 10> ({x}) {y} = Cast <to = 1> ({y}_half)",
    "bfloat16": "{y}_half = Cast <to = 16> ({x}) {y} = Cast <to = 1> ({y}_half)",
    "noise": """{y}_noise = RandomNormalLike <scale = 0.001> ({x}) {y} = Add ({x}, {y}_noise)""",
}
each_ending = pytest.mark.parametrize("ending", ENDINGS)


def layers(ending, fault="faulty = Identity (x6)", wrapping="{}", **weights):
    """Rotations, each followed by a rounding. `fault` leads from the sixth to the seventh."""
    body = ""
    for n in range(DEPTH):
        rng = np.random.default_rng(n)
        weights[f"w{n}"] = np.float32(np.linalg.qr(rng.standard_normal((WIDTH, WIDTH)))[0])
        body += f" {fault} p6 = MatMul (faulty, w6) " if n == 6 else f" p{n} = MatMul (x{n}, w{n}) "
        body += ENDINGS[ending].format(x=f"p{n}", y=f"x{n + 1}")
    body = wrapping.replace("{}", f"{body} result = Identity (x{DEPTH})")
    text = f"g (float[2048, {WIDTH}] x0) => (float[2048, {WIDTH}] result) {{ {body} }}"
    return parse(text, step=np.float32(1 / 32), middle=np.uint8(128), **weights)


@each_ending
@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_a_correct_model_passes_though_it_rounds_or_is_random(command, save, ending, device):
    assert "OK" in command("verify", save(layers(ending)), "--device", device).stdout


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_so_does_one_whose_matmuls_may_round_their_activations(command, save, device):
    layer = """x{1} = com.microsoft.MatMulNBits
        <K = 64, N = 64, block_size = 32, accuracy_level = 4> (x{0}, fields, scales)"""
    body = " ".join(layer.format(n, n + 1) for n in range(4))
    rng = np.random.default_rng(0)
    model = parse(
        f"g (float[50, 64] x0) => (float[50, 64] x4) {{ {body} }}",
        fields=rng.integers(0, 256, (64, 2, 16), np.uint8),
        scales=rng.standard_normal((64, 2), np.float32) / 32,
    )
    model.opset_import.add(domain="com.microsoft", version=1)
    assert "OK" in command("verify", save(model), "--device", device).stdout


@each_ending
def test_so_does_one_that_does_so_inside_a_branch(command, save, ending):
    branches = """result = If (always) <
        then_branch = yes () => (float[a, b] result) { {} },
        else_branch = no () => (float[a, b] same) { same = Identity (x0) }>"""
    model = layers(ending, wrapping=branches, always=np.array(True))
    branch = model.graph.node[0].attribute[0].g
    branch.node[-1].output[0] = branch.output[0].name = "inner"
    assert "OK" in command("verify", save(model)).stdout


@each_ending
def test_a_small_fault_among_roundings_or_draws_is_found_and_named(command, save, ending):
    # The sum is 1/32, one step of the bytes. float32 loses it, and the reference does not.
    fault = """picked = Slice (x6, zero, one, one) nothing = Sub (picked, picked)
        terms = Add (nothing, cancelling) lost = MatMul (terms, ones) faulty = Add (x6, lost)"""
    constants = {
        "cancelling": np.repeat(np.float32([2**30, 2**-11, -(2**30)]), 64),
        "ones": np.ones((192, WIDTH), np.float32),
        "zero": np.array([0]),
        "one": np.array([1]),
    }
    report = command("verify", save(layers(ending, fault, **constants)), status=1).stdout
    assert 'first at node "lost" (MatMul)' in report


def write_data(folder, model, feeds, outputs):
    samples.save(model, folder / "model.onnx")
    (folder / "test_data_set_0").mkdir()
    for role, arrays in [("input", feeds), ("output", outputs)]:
        for number, array in enumerate(arrays):
            path = folder / f"test_data_set_0/{role}_{number}.pb"
            onnx.save_tensor(numpy_helper.from_array(array), path)


@pytest.mark.parametrize("ending", ["int8", "dynamic int8", "float16", "noise"])
def test_another_engines_data_passes_unless_the_model_has_a_fault(command, tmp_path, ending):
    x = random(2048, WIDTH)
    # The engine that made the data summed in another order.
    expected = oracle(layers(ending), x0=x * np.float32(1 + 2**-20))
    write_data(tmp_path / "correct", layers(ending), [x], expected)
    command("verify", "correct")
    faulty = layers(ending, "faulty = Mul (x6, gain)", gain=np.float32(1.1))
    write_data(tmp_path / "faulty", faulty, [x], expected)
    assert "MISMATCH" in command("verify", "faulty", status=1).stdout


@pytest.mark.parametrize(("offset", "status"), [(0, 0), (1, 1)])
def test_bytes_may_differ_at_a_tie_but_not_all_over(command, tmp_path, offset, status):
    text = "g (float[8] x) => (uint8[8] y) { y = QuantizeLinear (x, step) }"
    x = np.float32([0, 1, 2, 2.5, 3, 4, 5, 6])
    expected = np.uint8([0, 1, 2, 3, 3, 4, 5, 6]) + np.uint8(offset)
    write_data(tmp_path / "case", parse(text, step=np.float32(1)), [x], [expected])
    command("verify", "case", status=status)


@pytest.mark.parametrize(("gain", "status"), [(1, 0), (1.02, 1)])
def test_data_from_float16_arithmetic_passes_unless_it_is_off(command, tmp_path, gain, status):
    body = "a = Mul (x, x) b = Add (a, x) c = Mul (b, b) d = Mul (c, c) y = Mul (d, d)"
    model = parse(f"g (float16[64] x) => (float16[64] y) {{ {body} }}")
    x = np.float16(np.linspace(0.6, 0.7, 64))
    expected = np.square(np.square(np.square(x * x + x))) * np.float16(gain)
    write_data(tmp_path / "case", model, [x], [expected])
    command("verify", "case", status=status)


@pytest.mark.parametrize(("high", "exact", "status"), [(1, 0, 0), (2, 0, 1), (1, 0.01, 1)])
def test_random_outputs_are_held_to_their_distribution(command, tmp_path, high, exact, status):
    text = """g (float[999] x) => (float[999] drawn, float[999] negated) {
        drawn = RandomUniformLike <seed = 3.0> (x) negated = Neg (x) }"""
    x = random(999)
    drawn = np.random.default_rng(0).uniform(0, high, 999).astype(np.float32)
    write_data(tmp_path / "case", parse(text), [x], [drawn, np.float32(exact) - x])
    command("verify", "case", status=status)
