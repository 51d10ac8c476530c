"""Real models, opened so that every run is also checked against ONNX Runtime."""

import pytest

import falconet
from bench import accuracy, hub
from single_node import DEVICES, open_device, open_onnxruntime


@pytest.fixture(scope="session")
def fetch():
    def fetch_or_skip(repository, file):
        try:
            return hub.fetch(repository, file)
        except hub.Unavailable as error:
            pytest.skip(str(error))

    return fetch_or_skip


@pytest.fixture(scope="session")
def checked():
    """Opens a model as a function from its inputs, in order, to its outputs."""

    def open_model(path, bound=accuracy.F32_BOUND):
        session = falconet.Session(path, device=open_device(DEVICES[0]))
        oracle = open_onnxruntime(str(path))

        def run(*inputs):
            feeds = {each.name: x for each, x in zip(session.inputs, inputs, strict=True)}
            outputs = list(session.run(feeds).values())
            assert accuracy.worst_error(outputs, oracle.run(None, feeds)) <= bound
            return outputs

        return run

    return open_model
