"""Programs that were published for ONNX Runtime, and the models that they run."""
