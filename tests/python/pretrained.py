"""Finds the pretrained models and pictures that docs/testing.md lists, or skips the test."""

import pytest

from bench.workloads import SHARED_FOLDER, SHARED_FOLDER_VARIABLE, select


def pretrained(name):
    """The folder of one model, such as "yolox-nano"."""
    folder = SHARED_FOLDER / name
    if not folder.is_dir():
        pytest.skip(
            f"{folder} is absent: download it as docs/testing.md says, and set "
            f"{SHARED_FOLDER_VARIABLE} to the folder that holds it"
        )
    return folder


def pretrained_workload(name):
    """One of those models with inputs for it, by its name in bench/workloads.py."""
    (workload,) = select(name, SHARED_FOLDER)
    pretrained(workload.path.parent.name)
    return workload
