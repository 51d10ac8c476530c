import os
import re
import subprocess
from pathlib import Path

import pytest

import sample_models as samples

ROOT = Path(__file__).parents[3]
HANG_SECONDS = 120
CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class Command:
    """The falconet command, run in a test's own folder. FALCONET_COMMAND names another build."""

    path = Path(os.environ.get("FALCONET_COMMAND", ROOT / "build/dev/falconet")).absolute()

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, status=0, under=(), **environment):
        """Checks the exit status, and that the output is plain UTF-8 text."""
        done = subprocess.run(
            [*under, self.path, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | environment,
            capture_output=True,
            encoding="utf-8",
            timeout=HANG_SECONDS,
            check=False,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert not CONTROL_CHARACTER.search(done.stdout + done.stderr)
        return done

    def refusal(self, *arguments):
        """The message for bad usage or bad input."""
        return self(*arguments, status=2).stderr

    def start(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        return subprocess.Popen(
            [self.path, *map(str, arguments)], cwd=self.folder, **pipes | options
        )


@pytest.fixture
def command(tmp_path):
    return Command(tmp_path)


@pytest.fixture
def save(tmp_path):
    """Saves a model in the test's folder, and returns its name."""

    def save(model, name="model.onnx"):
        samples.save(model, tmp_path / name)
        return name

    return save
