"""Weights in files of their own."""

import os
import pickle
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import tenon
from harness import PROVIDERS, assert_close, build, noise, run

X = {"x": noise(2, 200)}
WEIGHTS = {"w": noise(200, 150), "shape": [150, 2]}
EXPECTED = (X["x"] @ WEIGHTS["w"]).reshape(150, 2)


def save(folder, file="weights.bin", **changes):
    model = build("p = MatMul(x, w) y = Reshape(p, shape)", X, WEIGHTS)
    path = folder / "model.onnx"
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, location=file, size_threshold=0)
    for entry in model.graph.initializer[0].external_data:
        entry.value = changes.get(entry.key, entry.value)
    path.write_bytes(model.SerializeToString())
    return path


def check_opens(path):
    assert_close(tenon.InferenceSession(path).run(None, X)[0], EXPECTED)


def move(file, target):
    """Leaves a relative link in its place."""
    target.parent.mkdir(parents=True, exist_ok=True)
    file.rename(target)
    file.symlink_to(os.path.relpath(target, file.parent))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"location": "gone.bin"}, r"gone\.bin.*No such file"),
        ({"location": "../weights.bin"}, "inside the model's folder"),
        ({"location": "a/../weights.bin"}, "inside the model's folder"),
        ({"location": "/weights.bin"}, "inside the model's folder"),
        ({"location": "weights.bin\0"}, ""),
        ({"location": "."}, ""),
        ({"offset": "1000"}, r"weights\.bin.*truncated"),
        ({"offset": str(2**64 - 1)}, r"weights\.bin.*truncated"),
        ({"offset": "-1"}, "is not a size"),
        ({"length": "8"}, "takes 120000 bytes, but the data has 8"),
    ],
)
def test_a_bad_entry(tmp_path, changes, message):
    with pytest.raises(tenon.Error, match=rf'model\.onnx: tensor "w": .*{message}'):
        tenon.InferenceSession(save(tmp_path, **changes))


def test_a_length_of_zero_is_the_whole_tensor(tmp_path):
    check_opens(save(tmp_path, length="0"))
    with pytest.raises(tenon.Error, match="truncated"):
        tenon.InferenceSession(save(tmp_path / "short", length="0", offset="1000"))


@pytest.mark.parametrize("is_linked", [False, True])
@pytest.mark.parametrize("hidden", [".env", ".ssh/key", "a/.git/b"])
def test_a_hidden_file_is_refused(tmp_path, hidden, is_linked):
    path = save(tmp_path, location="weights.bin" if is_linked else f"./{hidden}")
    move(tmp_path / "weights.bin", tmp_path / hidden)
    with pytest.raises(tenon.Error, match=r'"\.\w+" is hidden'):
        tenon.InferenceSession(path)


def test_the_model_itself_may_lie_in_a_hidden_folder(tmp_path):
    check_opens(save(tmp_path / ".models", location="./weights.bin"))


def test_bytes_have_no_folder(tmp_path):
    with pytest.raises(tenon.Error, match="no folder"):
        tenon.InferenceSession(save(tmp_path).read_bytes())


@pytest.mark.parametrize("linked", ["data", "data/weights.bin"])
@pytest.mark.parametrize("outside", ["elsewhere", "model-2"])
def test_a_link_may_not_lead_out(tmp_path, linked, outside):
    path = save(tmp_path / "model", "data/weights.bin")
    move(path.parent / linked, tmp_path / outside / "secret")
    with pytest.raises(tenon.Error, match="symbolic link leads out of the model's folder"):
        tenon.InferenceSession(path)


def test_links_within_the_folder_and_to_it(tmp_path, monkeypatch):
    path = save(tmp_path / "version 1")
    move(path.with_name("weights.bin"), path.parent / "store/1")
    (tmp_path / "current").symlink_to("version 1")
    check_opens(tmp_path / "current/model.onnx")
    monkeypatch.chdir(tmp_path / "current")
    check_opens("model.onnx")


def test_a_hugging_face_cache(tmp_path):
    tmp_path /= ".cache"
    path = save(tmp_path / "snapshots/0a1b/onnx")
    move(path, tmp_path / "blobs/11")
    move(path.with_name("weights.bin"), tmp_path / "blobs/22")
    check_opens(path)
    copy = pickle.loads(pickle.dumps(tenon.InferenceSession(path)))
    assert_close(copy.run(None, X)[0], EXPECTED)
    move(tmp_path / "blobs/22", tmp_path / "token")
    with pytest.raises(tenon.Error, match="symbolic link leads out"):
        tenon.InferenceSession(path)


def test_a_read_only_folder_with_a_name_in_any_script(tmp_path):
    path = save(tmp_path / "modèles 模型", "веса.bin")
    path.parent.chmod(0o555)
    before = sorted(path.parent.iterdir())
    check_opens(path)
    assert sorted(path.parent.iterdir()) == before
    path.parent.chmod(0o755)


def test_a_tensor_of_over_2_gb_past_an_offset_of_4_gb(tmp_path):
    offset, rows, last = 2**32 + 64, 2**29 // 64 + 1, np.arange(64, dtype=np.float32)
    with open(tmp_path / "table.bin", "wb") as file:  # All but its end is a hole.
        file.seek(offset + (rows - 1) * last.nbytes)
        file.write(last.tobytes())
    feeds = {"i": np.int64([0, -1])}
    model = build("y = Gather(table, i)", feeds)
    table = model.graph.initializer.add(name="table", data_type=TensorProto.FLOAT, dims=[rows, 64])
    table.data_location = TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    table.external_data.add(key="offset", value=str(offset))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    (y,) = tenon.InferenceSession(tmp_path / "model.onnx").run(None, feeds)
    np.testing.assert_array_equal(y, [0 * last, last])


DEPLOY = """import pathlib, sys, numpy, tenon
folder, provider = pathlib.Path(sys.argv[1]), sys.argv[2]
session = tenon.InferenceSession(folder / "model.onnx", providers=[provider])
for file in folder.iterdir():
    file.write_bytes(b"")
for rows in 1, 128:
    outputs = session.run(None, {"x": numpy.ones((rows, 128), "f"), "i": [5]})
    print(*(output.mean().round(3) for output in outputs))
"""


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("is_external", [False, True])
def test_the_files_may_be_overwritten_once_the_session_is_open(tmp_path, provider, is_external):
    feeds = {"x": noise(2, 128), "i": np.int64([0])}
    constants = {name: np.full((128, 128), n, np.float32) for n, name in enumerate("abcd", 1)}
    nodes = "p = MatMul(x, a) s = Add(x, b) g = Gather(c, i)"
    model = build(nodes, feeds, constants, ["p", "s", "g", "d"], free=True)
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=is_external)
    printed = run(sys.executable, "-c", DEPLOY, tmp_path, provider).stdout
    assert printed == "128.0 3.0 3.0 4.0\n" * 2
