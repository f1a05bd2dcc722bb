import wave

import numpy as np
import pytest
from scipy.io import savemat, wavfile

import minicnn
from minicnn import MinicnnError

A, B = X = np.random.default_rng(0).normal(0, 0.2, (2, 500)).astype(np.float32)
T = np.arange(500) / 8000


def mat(folder, variables, name="file.mat", **options):
    savemat(folder / name, variables, appendmat=False, **options)
    return folder / name


def structs(*items):
    return np.array([tuple(item.values()) for item in items], [(name, object) for name in items[0]])


def check(recording, samples, channels, rate):
    np.testing.assert_array_equal(recording.samples, np.atleast_2d(samples))
    assert (recording.channels, recording.sample_rate) == (channels, rate)


VARIABLES = {
    "row and column": ({"a": A[None], "b": B[:, None], "Fs": 8000}, X, ["a", "b"], 8000),
    "matrix": ({"data": X, "sampleRate": 8000.0}, X, ["0", "1"], 8000),
    "tall matrix with time": ({"data": np.column_stack((T, A, B))}, X, ["1", "2"], 8000),
    "time vector": ({"vibration_time": A, "t": T}, A, ["vibration_time"], 8000),
    "interval": ({"x": A, "dt": 1 / 8000}, A, ["x"], 8000),
    "kilohertz": ({"x": A, "fs_kHz": 25.6}, A, ["x"], 25_600),
    "rate as text": ({"x": A, "fs": "8 kHz"}, A, ["x"], 8000),
    "shaft rate": ({"x": A, "rate": 25}, A, ["x"], None),
    "two rates": ({"x": A, "fs": 8000, "sr": 4000}, A, ["x"], None),
    "settings and a stray index": ({"i": np.arange(500), "x": A, "orders": [3.5, 5.4, 2.3]}, A, ["x"], None),
    "listed names": ({"data": X, "channels": ["DE", "FE"]}, X, ["DE", "FE"], None),
}


@pytest.mark.parametrize("form", VARIABLES)
def test_variables_in_mat_and_npz(form, tmp_path):
    variables, *expected = VARIABLES[form]
    np.savez(tmp_path / "file.npz", **variables)
    check(minicnn.read(tmp_path / "file.npz"), *expected)
    check(minicnn.read(mat(tmp_path, variables, "no extension")), *expected)


def test_version_4(tmp_path):
    check(minicnn.read(mat(tmp_path, {"x": A, "fs": 8000.0}, format="4")), A, ["x"], 8000)


def test_each_struct_has_its_own_rate(tmp_path):
    path = mat(tmp_path, {"old": {"gs": A, "sr": 48_828, "rate": 25}, "new": {"gs": B, "sr": 97_656}})
    check(minicnn.read(path, channels="new.gs"), B, ["new.gs"], 97_656)
    with pytest.raises(MinicnnError, match=r"differ in length or sample rate.*old\.gs.*new\.gs"):
        minicnn.read(path)


def test_named_struct_arrays_with_a_time_base_for_each_rate(tmp_path):
    times = structs({"Name": "", "Data": T[::4]}, {"Name": "", "Data": T})
    signals = structs({"Name": "force", "Data": B[::4]}, {"Name": "vibration_1", "Data": A})
    path = mat(tmp_path, {"N15": {"X": times, "Y": signals}})
    check(minicnn.read(path, channels=["Vibration"]), A, ["vibration_1"], 8000)
    check(minicnn.read(path, channels=["force"]), B[::4], ["force"], 2000)
    with pytest.raises(MinicnnError, match=r"force \(125 samples\).*vibration_1 \(500 samples\)"):
        minicnn.read(path)


def test_version_7_3(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "file.mat", "w", userblock_size=512) as file:
        file["run/data"], file["run/fs"] = X, [[8000.0]]
        names = [
            file.create_dataset(f"#refs#/{n}", data=[[ord(c)] for c in n], dtype="u2") for n in ("DE", "FE")
        ]
        for name in names:
            name.attrs["MATLAB_class"] = np.bytes_("char")
        file.create_dataset("run/channels", data=[[name.ref for name in names]], dtype=h5py.ref_dtype)
    with open(tmp_path / "file.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    check(minicnn.read(tmp_path / "file.mat"), X, ["DE", "FE"], 8000)


@pytest.mark.parametrize(
    ("name", "numbers", "rate"),
    [
        ("healthy.mat", [97], 48_000),
        ("97.mat", [105], 12_000),
        ("174.mat", [173], 48_000),
        ("3001.mat", [56], 12_000),
        ("Normal_99.mat", [99, 98], 48_000),
        ("mine.mat", [999], None),
    ],
)
def test_cwru_rate_follows_the_variables_not_the_file_name(name, numbers, rate, tmp_path):
    variables = {"i": np.ones(100)}
    for scale, number in reversed(list(enumerate(numbers, 1))):
        variables |= {f"X{number:03}_FE_time": B * scale, f"X{number:03}_DE_time": A * scale}
    check(minicnn.read(mat(tmp_path, variables, name)), X, ["DE", "FE"], rate)


def test_two_cwru_recordings_in_a_renamed_file_need_a_choice(tmp_path):
    path = mat(tmp_path, {"X098_DE_time": A, "X099_DE_time": B})
    for channels in (None, ["DE"]):
        with pytest.raises(MinicnnError, match=r"X098_DE_time.*X099_DE_time"):
            minicnn.read(path, channels=channels)
    check(minicnn.read(path, channels=["X099_DE_time"]), B, ["X099_DE_time"], 48_000)


@pytest.mark.parametrize(
    ("array", "channels"),
    [
        (X, ["0", "1"]),
        (X.T.astype(">f8"), ["0", "1"]),
        (X[None], ["0", "1"]),
        (np.rec.fromarrays(X, names="DE,FE"), ["DE", "FE"]),
    ],
)
def test_npy(array, channels, tmp_path):
    np.save(tmp_path / "file.npy", array)
    check(minicnn.read(tmp_path / "file.npy"), X, channels, None)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_wav_full_scale_is_one(width, tmp_path):
    counts = np.round(X.T.astype(float) * 2 ** (8 * width - 1)).astype("<i8") + (128 if width == 1 else 0)
    with wave.open(str(tmp_path / "file.wav"), "wb") as file:
        file.setparams((2, width, 48_000, 0, "NONE", ""))
        file.writeframes(counts.ravel().view(np.uint8).reshape(-1, 8)[:, :width].tobytes())
    recording = minicnn.read(tmp_path / "file.wav")
    np.testing.assert_allclose(recording.samples, X, atol=2.0 ** (-8 * width) + 1e-7)
    assert recording.sample_rate == 48_000


def test_float_wav_keeps_its_values(tmp_path):
    wavfile.write(tmp_path / "file.wav", 8000, A * 50)
    check(minicnn.read(tmp_path / "file.wav"), A * 50, ["0"], 8000)


@pytest.mark.parametrize(
    "array", [A * 1j, np.zeros((70, 3, 70)), np.zeros((300, 1024)), np.zeros(0), np.array([{}], object)]
)
def test_arrays_that_are_no_recording(array, tmp_path):
    np.save(tmp_path / "file.npy", array)
    with pytest.raises(MinicnnError, match=r"file\.npy: "):
        minicnn.read(tmp_path / "file.npy")


@pytest.mark.parametrize("name", ["file.mat", "file.npy", "file.npz"])
@pytest.mark.parametrize("kept", [0, 20, 130, 1500])
def test_a_file_cut_short_is_an_error(name, kept, tmp_path):
    mat(tmp_path, {"x": X})
    np.save(tmp_path / "file.npy", X)
    np.savez(tmp_path / "file.npz", x=X)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:kept])
    with pytest.raises(MinicnnError, match=name):
        minicnn.read(tmp_path / name)
