"""Published packages in a virtual environment of their own, and the models that they run."""

import os
import subprocess
from pathlib import Path

import pytest

import falconet
from bench import catalog


@pytest.fixture(scope="session")
def venv():
    return Path(os.environ.get("FALCONET_PUBLISHED_VENV", catalog.ROOT / ".venv-published"))


@pytest.fixture(scope="session")
def run(venv):
    """Runs one of that environment's programs, and gives all that it printed."""
    settings = {
        "PYTHONPATH": os.pathsep.join(map(str, [catalog.ROOT, Path(falconet.__file__).parents[1]])),
        "FALCONET_VERBOSE": "1",
        "ORT_DISABLE_TELEMETRY": "1",
        "YOLO_OFFLINE": "true",
        "YOLO_CONFIG_DIR": str(venv),
    }

    def run(program, *arguments, **variables):
        finished = subprocess.run(
            [venv / "bin" / program, *arguments],
            env=os.environ | settings | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert finished.returncode == 0, finished.stdout
        return finished.stdout

    return run


@pytest.fixture(scope="session")
def models(run):
    """Makes those of the named folders that are missing, and gives the folder that holds them."""
    home = Path(os.environ.get("FALCONET_MODELS", catalog.DEFAULT_FOLDER)) / catalog.PUBLISHED

    def make(*names):
        if names:
            run("python", "-m", "bench.published.models", home, *names)
        return home

    return make
