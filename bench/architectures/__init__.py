"""Networks of many families, shrunk and with seeded random weights, as exporters write them.

`bench/export --architectures` writes each as NAME.onnx, with inputs in NAME.0.npz, NAME.1.npz...
"""
