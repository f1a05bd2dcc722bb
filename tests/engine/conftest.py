import pytest

from tests.engine.harness import model_file, small_cnn


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    return model_file(small_cnn(), tmp_path_factory.mktemp("model") / "small.npz")
