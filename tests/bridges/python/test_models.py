"""voxseg, Segmenter and OnnxModel."""

import concurrent.futures
import signal
import subprocess
import sysconfig
import threading
from pathlib import Path

import nibabel
import numpy as np
import onnx
import pytest
import voxgrad
from numpy.testing import assert_allclose, assert_array_equal

UNTIDY = [
    np.asfortranarray,
    lambda x: x[..., ::-1].copy()[..., ::-1],
    lambda x: x.repeat(2, -1)[..., ::2],
    lambda x: np.frombuffer(b" " + x.tobytes(), x.dtype, offset=1).reshape(x.shape),  # read-only, and not aligned
    *(lambda x, dtype=dtype: x.astype(dtype) for dtype in (">f4", np.float16, np.float64, np.longdouble)),
    np.ndarray.tolist,
]


def voxseg(*arguments):
    return subprocess.run([Path(sysconfig.get_path("scripts"), "voxseg"), *arguments], capture_output=True, text=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("voxseg")
    voxseg("phantoms", folder / "data", "--cases", "4", "--size", "16", "12", "8").check_returncode()
    voxseg("train", folder / "data", "--out", folder / "run", "--steps", "30").check_returncode()
    voxseg("predict", folder / "run", folder / "data/imagesTs", "--out", folder / "masks").check_returncode()
    return folder


@pytest.fixture
def scan(folder):
    return min((folder / "data/imagesTs").iterdir())


def test_a_file_and_its_array_give_the_programs_mask(folder, scan):
    wanted, image = nibabel.load(min((folder / "masks").glob("*.nii*"))), nibabel.load(scan)
    assert len(np.unique(wanted.dataobj)) > 1
    segmenter = voxgrad.Segmenter(folder / "run")
    for mask in segmenter.predict(scan), segmenter.predict(image.get_fdata().T, image.affine):
        assert mask.data.dtype == np.uint8
        assert_array_equal(mask.data[0].T, wanted.dataobj)
        assert_array_equal(mask.affine, wanted.affine)


def test_probabilities_and_names(folder, scan):
    segmenter = voxgrad.Segmenter.ensemble([folder / "run", str(folder / "run")])
    found = segmenter.predict_with_probabilities(scan)
    assert (segmenter.class_labels(), len(segmenter.channel_names())) == ([0, 1, 2], 1)
    assert_allclose(found.probabilities.data.sum(0), np.ones((8, 12, 16)), rtol=1e-5)
    for structure in found.structures:
        assert structure.name == segmenter.label_names()[structure.label]
        assert structure.ml == pytest.approx((found.mask.data == structure.label).sum() / 1000)
    assert found.doubt == pytest.approx(np.mean([structure.doubt for structure in found.structures]))


@pytest.mark.parametrize("untidy", UNTIDY)
def test_any_array_gives_the_same_mask(folder, scan, untidy):
    image = nibabel.load(scan).get_fdata().T.astype(np.float16).astype(np.float32, order="C")
    predict = voxgrad.Segmenter(folder / "run").predict_with_probabilities
    assert_array_equal(
        predict(untidy(image), np.eye(4)).probabilities.data, predict(image, np.eye(4)).probabilities.data
    )


def test_one_bad_file_does_not_stop_the_others(folder, scan, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/bad.nii").write_text("no scan")
    (tmp_path / "in/good.nii.gz").write_bytes(scan.read_bytes())
    heard = []
    bad, good = files = voxgrad.Segmenter(folder / "run").predict_files(tmp_path / "in", tmp_path / "out", heard.append)
    assert heard == files
    assert bad.mask is None and "bad.nii" in bad.problem
    assert good.mask == tmp_path / "out/good.nii.gz" and good.mask.exists() and good.structures[0].label == 1


def test_a_scan_that_is_done_is_skipped_unless_told_to_overwrite(folder, scan, tmp_path):
    predict = voxgrad.Segmenter(folder / "run").predict_files
    assert [predict(scan, tmp_path, overwrite=each)[0].skipped for each in (False, False, True)] == [False, True, False]


def test_errors(folder, scan):
    with pytest.raises(voxgrad.Error) as error:
        voxgrad.Segmenter(folder / "data")
    assert str(error.value) in voxseg("predict", folder / "data", scan, "--out", folder / "none").stderr
    with pytest.raises(voxgrad.Error, match=r"\\xff"):
        voxgrad.Segmenter("not-utf8-\udcff")
    segmenter = voxgrad.Segmenter(folder / "run")
    with pytest.raises(voxgrad.Error, match=r"expected an image of shape .* but got \(8, 8\)"):
        segmenter.predict(np.ones((8, 8)), np.eye(4))
    with pytest.raises(TypeError, match="needs its 4x4 affine"):
        segmenter.predict(np.ones((8, 8, 8)))
    with pytest.raises(TypeError, match="complex"):
        segmenter.predict(np.ones((8, 8, 8), complex), np.eye(4))


def test_ctrl_c_stops_a_folder_of_scans(folder, tmp_path):
    segmenter = voxgrad.Segmenter(folder / "run", on_task_progress=lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        segmenter.predict_files(folder / "data/imagesTs", tmp_path)
    assert not list(tmp_path.glob("*.nii*"))


def test_threads_share_a_segmenter(folder, scan):
    segmenter = voxgrad.Segmenter(folder / "run")
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        for mask in pool.map(segmenter.predict, [scan] * 6):
            assert_array_equal(mask.data, segmenter.predict(scan).data)


def load(tmp_path, graph):
    header = '<ir_version: 8, opset_import: ["" : 17], metadata_props: ["author": "a test"]>'
    onnx.save(onnx.parser.parse_model(header + graph), tmp_path / "model.onnx")
    return voxgrad.OnnxModel(tmp_path / "model.onnx")


@pytest.fixture
def picker(tmp_path):
    signature = "g (float[N, 2] x, int64[1] row) => (float[1, 2] y, float[N, 2] same)"
    return load(tmp_path, signature + "{ r = Relu(x)  y = Gather(r, row)  same = Identity(x) }")


@pytest.mark.parametrize("untidy", UNTIDY)
def test_onnx_model_by_hand(picker, untidy):
    x = untidy(np.array([[1, 2], [-3, 4.5]], np.float32))
    y, same = picker.run([x, [1]])
    assert y.dtype == np.float32 and y.tolist() == [[0, 4.5]]
    assert_array_equal(same, x)
    assert not np.shares_memory(same, x)


def test_onnx_ports_and_errors(picker, tmp_path):
    assert picker.inputs() == [("x", [-1, 2], "float32"), ("row", [1], "int32")]
    assert [port.name for port in picker.outputs()] == ["y", "same"]
    assert picker.metadata() == {"author": "a test"}
    with pytest.raises(voxgrad.Error, match=r"expected the input x \(\?, 2\), but got \(2, 3\)"):
        picker.run([np.ones((2, 3)), [0]])
    with pytest.raises(voxgrad.Error, match="takes 2 inputs, but got 1"):
        picker(np.ones((2, 2)))
    with pytest.raises(voxgrad.Error, match="do not fit"):
        picker.run([np.ones((2, 2)), [1 << 32]])
    with pytest.raises(voxgrad.Error, match="missing.onnx"):
        voxgrad.OnnxModel(tmp_path / "missing.onnx")


def test_ctrl_c_stops_an_onnx_model(tmp_path):
    """The last node would fail if the run got that far, which takes many seconds."""
    products = "".join(f"x{i + 1} = MatMul(x{i}, x0) " for i in range(2000))
    model = load(
        tmp_path, f"g (float[N, N] x0, int64[1] row) => (float[1, N] y) {{ {products} y = Gather(x2000, row) }}"
    )
    threading.Timer(0.2, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt) as interrupt:
        model.run([np.eye(1024), [5000]])
    assert interrupt.value.__context__ is None
