import shutil
import sys

import pytest

from simlib.runs.bundle import ROOT


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The working folder of a user, with a copy of the examples to edit."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))  # the loader adds each plug-in's folder
    return tmp_path
