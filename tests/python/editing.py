"""What the tests of `convert` and `quantize` share: outside checks of the files that they write."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper, parser

from bench.accuracy import relative_error


def parse(text, opset=18, ir_version=9, **weights):
    """A model in ONNX's text form, with further initializers."""
    imports = f'"": {opset}' + (', "local": 1' if "local." in text else "")
    model = parser.parse_model(f"<ir_version: {ir_version}, opset_import: [{imports}]> {text}")
    for name, array in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return model


def load_checked(path):
    onnx.checker.check_model(path, full_check=True)
    return onnx.load(path)


def operators(model):
    return Counter(node.op_type for node in model.graph.node)


def constants(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def producer(model, value):
    return next(node for node in model.graph.node if value in node.output)


def attributes(node):
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def oracle(model, **feeds):
    """ONNX Runtime's outputs, without its integer kernels, whose sums saturate on some CPUs."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def difference(edited, original, **feeds):
    return max(map(relative_error, oracle(edited, **feeds), oracle(original, **feeds)))
