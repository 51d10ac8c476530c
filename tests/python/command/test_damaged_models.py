"""Damaged copies of models either run or are refused with a message, within 4 GB and 10 s.

FALCONET_DAMAGED_COPIES is the number for each model.
"""

import os
import resource
import zlib

import numpy as np
import onnx
import pytest

import synthetic_models

COPIES = int(os.environ.get("FALCONET_DAMAGED_COPIES", "5"))
ADDRESS_SPACE = 4 * 10**9
SECONDS = 10
# The functions of synthetic_models, and the --shape flags that each model needs.
MODELS = {
    "digit_classifier": [],
    "segmenter": ["x=1x24x32x3"],
    "anchor_detector": [],
    "grid_detector": [],
    "text_recognizer": ["x=1x3x8x40"],
    "voice_detector": ["samples=1x120", "state=2x1x8"],
    "upscaler": [],
    "quantized_classifier": [],
    "recurrent_decoder": [],
    "transformer": ["tokens=1x7"],
}
NUMBERS = [0, -1, 1, 2, 7, 1000, 2**16, 2**20, 2**24, 2**31 - 1, 2**40, 2**63 - 1, -(2**63)]


def graphs_in(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


class Mutator:
    """Damages a model's structure, since damage to its weights would change only numbers."""

    def __init__(self, content):
        self._content = content
        self._model = onnx.ModelProto.FromString(content)
        graphs = list(graphs_in(self._model.graph))
        attributes = [each for graph in graphs for node in graph.node for each in node.attribute]
        tensors = [each for graph in graphs for each in graph.initializer]
        tensors += [each.t for each in attributes if each.HasField("t")]
        is_structure = np.ones(len(content), bool)
        for tensor in tensors:
            weights = tensor.raw_data or np.float32(tensor.float_data).tobytes()
            if len(weights) > 64 and (start := content.find(weights)) >= 0:
                is_structure[start : start + len(weights)] = False
        self._places = np.flatnonzero(is_structure)
        self._lists = [each.ints for each in attributes if each.ints]
        self._lists += [each.dims for each in tensors if each.dims]
        self._shapes = [each for each in tensors if each.data_type == each.INT64 and each.raw_data]

    def cut(self, rng):
        return self._content[: rng.choice(self._places)]

    def flip_bits(self, rng):
        content = bytearray(self._content)
        for place in rng.choice(self._places, rng.integers(1, 4)):
            content[place] ^= 1 << rng.integers(8)
        return content

    def replace_bytes(self, rng):
        place, count = rng.choice(self._places), rng.integers(1, 9)
        replacement = rng.bytes(rng.choice([0, count, count, 2 * count]))
        return self._content[:place] + replacement + self._content[place + count :]

    def change_a_size(self, rng):
        """A stride, padding or extent."""
        numbers = self._lists[rng.integers(len(self._lists))]
        place = rng.integers(len(numbers))
        before, numbers[place] = numbers[place], int(rng.choice(NUMBERS))
        content = self._model.SerializeToString()
        numbers[place] = before
        return content

    def change_a_constant(self, rng):
        """One of those that give shapes, axes and indices."""
        if not self._shapes:
            return self.change_a_size(rng)
        tensor = self._shapes[rng.integers(len(self._shapes))]
        before = tensor.raw_data
        numbers = np.frombuffer(before, np.int64).copy()
        numbers[rng.integers(len(numbers))] = rng.choice(NUMBERS)
        tensor.raw_data = numbers.tobytes()
        content = self._model.SerializeToString()
        tensor.raw_data = before
        return content


DAMAGES = [
    Mutator.cut,
    Mutator.flip_bits,
    Mutator.replace_bytes,
    Mutator.change_a_size,
    Mutator.change_a_constant,
]


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))


@pytest.mark.parametrize("name", MODELS)
def test_a_damaged_copy_runs_or_is_refused(command, tmp_path, save, record_property, name):
    original = save(getattr(synthetic_models, name)())
    mutator = Mutator((tmp_path / original).read_bytes())
    flags = [f"--timeout={SECONDS / 2}", *(f"--shape={shape}" for shape in MODELS[name])]
    command("run", original, *flags)
    for number in range(COPIES):
        rng = np.random.default_rng([zlib.crc32(name.encode()), number])
        (tmp_path / "damaged.onnx").write_bytes(DAMAGES[number % len(DAMAGES)](mutator, rng))
        with command.start("run", "damaged.onnx", *flags, preexec_fn=cap_memory) as process:
            try:
                _, messages = process.communicate(timeout=SECONDS)
            finally:
                process.kill()
        record_property(f"copy {number}", (process.returncode, messages))
        assert process.returncode in (0, 2, 3), f"copy {number}: {messages}"
        assert process.returncode == 0 or "falconet: " in messages
        assert "internal error" not in messages
