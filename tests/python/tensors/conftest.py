import pytest

import falconet

TARGETS = [*falconet.Device.available_isas(), "reference"]


@pytest.fixture(scope="session", params=TARGETS)
def device(request):
    """The reference, and the CPU with each instruction set."""
    if request.param == "reference":
        return falconet.Device("reference")
    return falconet.Device("cpu", max_isa=request.param)
