import os

import pytest

from minicnn.cli import main


@pytest.fixture(scope="session")
def other_pythons():
    if not os.environ.get("MINICNN_BOARDS"):
        pytest.skip("downloads other Pythons and takes minutes: set MINICNN_BOARDS=1")


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """`compiled(model, target)` is a new folder from `minicnn compile`."""

    def build(model, target):
        folder = tmp_path_factory.mktemp(target)
        assert main(["compile", str(model), "--target", target, "-o", str(folder)]) == 0
        return folder

    return build
