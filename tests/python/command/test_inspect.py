from onnx import helper

import falconet
import sample_models as samples


def rows(report):
    return [" ".join(line.split()) for line in report.splitlines()]


def test_counts_operators_parameters_and_work(command, save):
    model = samples.convolutional()
    helper.set_model_props(model, {"author": "\x1b[2Jnobody"})
    report = rows(command("inspect", save(model)).stdout)
    weights = [16 * 27, 16 * 9, 24 * 16, 24 * 10]
    multiply_adds = weights[0] * 400 + weights[1] * 400 + weights[2] * 100 + weights[3]
    assert "x float32 [1,3,20,20]" in report
    assert "Conv 3" in report
    assert r"property author = \x1b[2Jnobody" in report
    assert f"parameters {sum(weights)} in 4.7 KiB" in report
    assert f"multiply-adds {multiply_adds} (0.000 GMAC)" in report


def test_looks_inside_loops(command, save):
    assert {"Loop 1", "Add 1"} <= set(rows(command("inspect", save(samples.loop(2))).stdout))


def test_shows_a_model_that_cannot_run(command, save):
    report = rows(command("inspect", save(samples.unary("Frobnicate", [2])), status=2).stdout)
    assert {"x float32 [2]", "Frobnicate 1 NOT SUPPORTED"} <= set(report)


def test_works_out_the_outputs_for_a_given_shape(command, save):
    model = save(samples.unary(shape=[1, "length"]))
    assert "x float32 [1,length]" in rows(command("inspect", model, status=2).stdout)
    assert "gives y [1,7]" in rows(command("inspect", model, "--shape", "1x7").stdout)


def test_devices_lists_what_the_library_offers(command):
    report = rows(command("devices", FALCONET_MAX_ISA="").stdout)
    assert f"devices {', '.join(falconet.Device.available())}" in report
    assert f"kernels {', '.join(falconet.Device.available_isas())}" in report
