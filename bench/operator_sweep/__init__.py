"""Races single operators and short chains against ONNX Runtime, for time and peak memory."""
