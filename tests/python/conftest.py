import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def _own_kernel_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache."""
    os.environ["FALCONET_CACHE_DIR"] = str(tmp_path_factory.mktemp("kernels"))
