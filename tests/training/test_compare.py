import numpy as np
import pytest
from scipy import stats

import minicnn

torch = pytest.importorskip("torch")
pytest.importorskip("sklearn")

from tools.compare import classical  # noqa: E402
from tools.compare.fusion import Attended, Averaged  # noqa: E402
from tools.compare.runs import Runs  # noqa: E402
from tools.networks import BearingCNN  # noqa: E402
from tools.training import presets  # noqa: E402
from tools.training.recipe import Recipe  # noqa: E402
from tools.training.splits import split  # noqa: E402


@pytest.mark.parametrize("fusion", ["averaged", "attention"])
def test_fusions_run_in_the_engine(tmp_path, fusion):
    torch.manual_seed(0)
    module = (
        Attended(3, 4, 256) if fusion == "attention" else Averaged([BearingCNN(1, 4, 256) for _ in "abc"])
    )
    minicnn.export(module, tmp_path / "fused.npz", (3, 256))
    x = 10 * torch.randn(4, 3, 256)
    expected = module.eval()(x).detach().numpy()
    np.testing.assert_allclose(minicnn.load(tmp_path / "fused.npz")(x.numpy()), expected, atol=1e-4)


def test_the_eighteen_features():
    x = np.random.default_rng(0).exponential(size=4000)
    (found,) = classical.features(x[None])
    entropy, rms = stats.norm(scale=x.std()).entropy(), np.sqrt(np.mean(x**2))
    assert len(found) == 18
    np.testing.assert_allclose(
        found[:7], [x.mean(), x.var(), rms, entropy, x.std(), stats.skew(x), stats.kurtosis(x)]
    )
    np.testing.assert_allclose(found[[8, 11, 17]], [x.max() / rms, np.ptp(x), stats.moment(x, 7)])


def test_a_finished_run_is_not_repeated_unless_its_settings_change(tmp_path, capsys):
    dataset = presets.simulated(files=3, seconds=0.1)
    recipe = Recipe(window=256, steps=2, batch=8, familiarity=False)
    for effort, trains in (1, True), (1, False), (2, True):
        run = Runs(tmp_path, tmp_path, effort).train("tiny", dataset, split(dataset, 256), recipe)
        assert ("training tiny" in capsys.readouterr().err) == trains
        assert run.model.classes == list(dataset.classes)
