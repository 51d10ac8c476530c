"""Verdicts are tested on records with known times, and interleaving only for what it reports."""

import json
import re

import pytest

import decoders
import sample_models as samples

STEADY = [1.0, 1.01, 0.99, 1.0, 1.02] * 4


def layer(milliseconds, *nodes, kernel="direct"):
    """Nodes are written as "Conv:stem"."""
    return {
        "nodes": [dict(zip(("op_type", "name"), node.split(":"), strict=True)) for node in nodes],
        "primitive": "Conv",
        "kernel": kernel,
        "device": "cpu",
        "input_shapes": [[1, 8]],
        "output_shapes": [[1, 8]],
        "multiply_adds": 64,
        "bytes_read": 32,
        "bytes_written": 32,
        "calls": 1,
        "ms": milliseconds,
    }


def entry(*layers, name="net.onnx", between=0.0, noise=STEADY, failure=None):
    """Spelled out, so that a change that breaks version 1 of the format fails here."""
    total = sum(each["ms"] for each in layers) + between
    return {
        "name": name,
        "hash": "xxh128:0",
        "failure": failure,
        "inputs": [{"name": "x", "dtype": "float32", "shape": [1, 8]}],
        "notes": [],
        "device": "cpu",
        "isa": "neon",
        "threads": 1,
        "precision": "fp32",
        "fallbacks": [],
        "weight_bytes": 1,
        "working_bytes": 1,
        "peak_memory_bytes": 1,
        "temperature_celsius": None,
        "load_ms": 1,
        "first_run_ms": 1,
        "samples_ms": [] if failure else [total * factor for factor in noise],
        "between_layers_ms": between,
        "layers": layers,
    }


def record(*entries, version=1):
    machine = {"cpu": "board", "system": "Linux", "logical_cores": 4, "memory_bytes": 1}
    head = {"format": "falconet-bench", "version": version, "falconet_version": "0.1.0"}
    return json.dumps(head | {"machine": machine, "models": entries, "from_a_later_release": 1})


@pytest.fixture
def compare(command, tmp_path):
    def compare(a, b, *flags, status=0):
        (tmp_path / "a.json").write_text(record(*a))
        (tmp_path / "b.json").write_text(record(*b))
        return command("compare", "a.json", "b.json", *flags, status=status).stdout

    return compare


def first_row_under(heading, text):
    return text.split(heading)[1].splitlines()[1].split()


def taking(milliseconds, **options):
    return [entry(layer(milliseconds, "Conv:stem"), **options)]


@pytest.mark.parametrize(
    ("milliseconds", "flags", "verdict", "status"),
    [
        (100, [], "no difference", 0),
        (80, [], "B is faster", 0),
        (108, [], "by less than 10%", 0),
        (108, ["--threshold", "5%"], "REGRESSION", 1),
        (112, [], "REGRESSION", 1),
    ],
)
def test_the_verdict_follows_the_threshold(compare, milliseconds, flags, verdict, status):
    report = compare(taking(100), taking(milliseconds), *flags, status=status)
    assert verdict in report
    assert f"B/A {milliseconds / 100:.3f}" in report


def test_the_interval_is_students(compare):
    # The logarithms are 0, 0, 0, ln 2 and -ln 2: the margin is 2.776 ln 2 / sqrt(10).
    report = compare(taking(1, noise=[1] * 5), taking(1, noise=[1, 1, 1, 2, 0.5]))
    assert "B/A 1.000, 95% interval 0.544 to 1.838" in report
    assert "too noisy" in report


def test_one_sample_decides_nothing(compare):
    assert "UNDECIDED" in compare(taking(1, noise=[1]), taking(2, noise=[1]))


def test_layers_are_matched_across_different_fusions(compare):
    a = entry(layer(50, "Conv:stem", "Relu:act"), layer(5, "MaxPool:pool"), layer(9, "Gemm:head"))
    b = entry(
        layer(46, "Conv:stem"),
        layer(5, "Relu:act"),
        layer(26, "MaxPool:pool", kernel="slow"),
        layer(9, "Gemm:head"),
    )
    report = compare([a], [b], status=1)
    assert first_row_under("kind of layer", report) == [
        "MaxPool",
        "x1",
        "5.000",
        "26.000",
        "+21.000",
    ]
    assert re.search(r"pool .* direct -> slow", report)
    assert re.search(r"stem \+1 +50.000 +51.000 +\+1.000", report)
    assert "lies between layers" not in report


def test_says_when_the_time_was_lost_between_layers(compare):
    assert "lies between layers" in compare(taking(10), taking(10, between=4), status=1)


def test_a_model_missing_from_b_fails_and_a_new_one_does_not(compare):
    both = taking(1) + taking(1, name="pose.onnx")
    assert "pose.onnx: MISSING" in compare(both, taking(1), status=1)
    assert "pose.onnx: only in B" in compare(taking(1), both)
    stuck = {"kind": "timeout", "phase": "first run", "node": "spin", "message": "too slow"}
    assert 'in node "spin"' in compare(taking(1), taking(1, failure=stuck), status=1)


def test_takes_folders_of_records(command, tmp_path):
    for folder, milliseconds in [("old", 1), ("new", 2)]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "1.json").write_text(record(*taking(1)))
        (tmp_path / folder / "2.json").write_text(record(*taking(milliseconds, name="pose.onnx")))
    assert "pose.onnx: REGRESSION" in command("compare", "old", "new", status=1).stdout


def test_reads_what_bench_writes(command, save):
    command("bench", save(samples.convolutional()), "--json", "a.json")
    assert "B/A 1.000" in command("compare", "a.json", "a.json").stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (record(*taking(1), version=2), "version 2"),
        (record(*taking(1))[:200], "not a whole record"),
        (record({"name": "net.onnx"}), "hash"),
        (record(*taking(-1)), "not positive"),
        (record(*taking(1, noise=[])), "no times"),
        ("[1]", "not written by"),
        (record(*taking(1), version=1e300), "for a whole number"),
        ('{"a":' + "[" * 10**5 + "]" * 10**5 + ',"b":1,"c":1}', "nests deeper"),
    ],
    ids=lambda parameter: parameter[:16],
)
def test_a_bad_record_is_refused(command, tmp_path, content, cause):
    (tmp_path / "a.json").write_text(content)
    assert cause in command.refusal("compare", "a.json", "a.json")


NEVER_A_REGRESSION = ["--threshold", 1e6, "--rounds", 4]


def test_each_side_gets_its_own_setup(command, save):
    save(samples.convolutional(8), "b.onnx")
    b = f"threads=2,isa=portable,exe={command.path},model=b.onnx"
    model = save(samples.convolutional())
    report = command(
        "compare", model, "--a", "device=reference", "--b", b, *NEVER_A_REGRESSION
    ).stdout
    assert "from 4 interleaved rounds" in report
    assert re.search(r"A: .* on reference, 1 thread, fp32; inputs \[1,3,20,20\]", report)
    assert re.search(r"B: .* on cpu \(portable\), 2 threads, fp32; inputs \[1,3,8,8\]", report)


def test_folders_of_models_are_matched_by_name(command, save):
    for path in ("old/kept.onnx", "old/lost.onnx", "new/kept.onnx"):
        save(samples.unary(shape=[2]), path)
    report = command("compare", "old", "--b", "model=new", *NEVER_A_REGRESSION, status=1).stdout
    assert "kept.onnx: no regression" in report
    assert "lost.onnx: MISSING" in report


def test_a_side_that_hangs_is_reported(command, save):
    b = f"model={save(samples.loop(samples.ENDLESS), 'b.onnx')}"
    report = command("compare", save(samples.loop(1)), "--b", b, "--timeout", 1, status=3).stdout
    assert "FAILED in B: timeout during first run" in report


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("model.onnx", "two records"),
        ("model.onnx model.onnx", "--b model="),
        ("model.onnx --b colour=red", "colour"),
        ("model.onnx --b threads=many", "many"),
        ("model.onnx --b threads=1,threads=2", "once"),
        ("model.onnx --b isa=abacus", "abacus"),
        ("model.onnx --b exe=./absent", "./absent"),
        ("--b threads=1", "name a model"),
        ("a.json b.json --threads 2", "--threads"),
    ],
)
def test_bad_usage_is_refused(command, save, arguments, cause):
    save(samples.unary(shape=[2]))
    assert cause in command.refusal("compare", *arguments.split())


def test_slower_submission_to_a_gpu_is_attributed_to_no_layer(compare):
    def on_gpu(between, kernel, flushes):
        calls = {"dispatches": 2, "argument_bindings": 0, "waits": 1, "transfers": 2}
        gpu = {
            "hardware": "Adreno",
            "driver_calls": calls | {"flushes": flushes},
            "kernel_cache": {"compiled": 0, "loaded": 2, "problem": ""},
        }
        layers = layer(kernel, "Conv:stem"), layer(2, "Conv:head")
        return [entry(*layers, between=between) | {"device": "opencl", "gpu": gpu}]

    text = compare(on_gpu(1, 5, 6), on_gpu(4, 5.1, 0), status=1)
    assert "No layer is to blame: submission and transfers changed by +3.000 ms" in text
    assert re.search(r"flushes 6,.*\n.*flushes 0,", text)
    assert "stem" not in text
    assert "stem" in compare(on_gpu(1, 5, 6), on_gpu(1, 8, 6), status=1)


def test_two_setups_of_a_language_model_are_compared_in_reading_and_in_writing(command, save):
    flags = "--prompt", 20, "--generate", 4, "--b", "device=reference", "--rounds", 4
    printed = command("compare", save(decoders.genai()), *flags, "--threshold", 1e6).stdout
    reading, writing = printed.split("model.onnx: generate 4 after 20: ")
    assert reading.startswith("model.onnx: prompt 20: ")
    for part in reading, writing:
        assert "interleaved rounds" in part
        assert " on reference" in part
    assert "--a or --b" in command.refusal("compare", "a.json", "b.json", "--prompt", 8)
