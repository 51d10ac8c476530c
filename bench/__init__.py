"""Exports the benchmark models and races Falconet against other engines."""
