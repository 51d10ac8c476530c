import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import sample_models as samples
from sample_models import node, value


def test_a_sound_model_passes(command, save):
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


def test_blames_no_node_for_a_nan_in_the_input(command, rooted, tmp_path):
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
