import pytest

from minicnn import MinicnnError
from minicnn.recordings import find_recordings
from minicnn.recordings.channels import choose, match
from minicnn.recordings.columns import Column


def columns(*names):
    return [Column(name, kind="time" if name == "time" else "signal") for name in names]


@pytest.mark.parametrize(
    ("names", "channels", "chosen"),
    [
        (("time", "fe", "BA", "De"), None, [3, 1]),
        (("FE (g)", "DE [m/s^2]"), None, [1, 0]),
        (("acc_FE", "acc_DE", "depth"), None, [1, 0]),
        (("DE rms", "DE", "FE"), None, [1, 2]),
        (("time", "", ""), None, [1, 2]),
        (("time", "X", "Y"), ["y", "x"], [2, 1]),
        (("time", "X", "Y"), [2, "1"], [2, 1]),
        (("DE", "FE"), ["FE", "DE"], [0, 1]),
        (("DE", "FE"), [1, 0], [1, 0]),
    ],
)
def test_matched_to_the_model(names, channels, chosen):
    assert match(columns(*names), ["DE", "FE"], 2, channels) == chosen


@pytest.mark.parametrize(
    ("names", "channels", "message"),
    [
        (("X", "Y"), None, "none here is named DE.*0 = X, 1 = Y"),
        (("DE", "BA"), None, "none here is named FE"),
        (("time", "DE"), None, "it has only 1: 1 = DE"),
        (("", "", ""), None, "more would fit.*column 0, column 1, column 2"),
        (("DE x", "DE y", "FE"), None, "more would fit"),
        (("time", "X", "Y"), [0, 1], r"column 0 is no signal \(time\)"),
        (("X", "Y"), ["X"], "takes 2 channels"),
        (("X", "Y"), ["X", "Z"], "no channel 'Z'"),
        (("X", "Y"), [0, -1], "no column -1"),
    ],
)
def test_what_is_ambiguous_lists_the_choices(names, channels, message):
    with pytest.raises(MinicnnError, match=message):
        match(columns(*names), ["DE", "FE"], 2, channels)


def test_a_lone_signal_serves_unless_it_is_another_sensor():
    assert match(columns("time", "gs"), ["DE"], 1) == [1]
    with pytest.raises(MinicnnError, match="none here is named DE"):
        match(columns("FE"), ["DE"], 1)


def test_one_name_need_not_be_in_a_list():
    assert choose(columns("DE", "FE"), "FE") == [1]


def test_folders_give_their_recordings_in_natural_order(tmp_path):
    wanted = ["97.mat", "100.MAT", "2004.02.12.10.32.39", "runs/log"]
    for name in [*wanted, "README.txt", "97.mat.png", ".hidden.csv", ".git/config"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_recordings([tmp_path, tmp_path / "97.mat"]) == [tmp_path / name for name in wanted]
